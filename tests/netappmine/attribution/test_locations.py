import pytest

from netappmine.attribution.locations import classify_program_location


@pytest.mark.parametrize(
    ("path", "expected_location"),
    [
        ("/usr/bin/curl", "system"),
        ("/opt/tool", "ordinary"),
        ("/home/a/.cargo/bin/cargo", "ordinary"),
        ("/home/a/.config/discord/0.0.9/Discord", "ordinary"),
        ("/tmp/.mount_NotesX/notes", "ordinary"),
        ("/home/a/.cache/.x/kworker", "hidden"),
        ("/home/a/.updater", "hidden"),
        ("/dev/shm/x", "temporary"),
        ("C:/Users/a/AppData/Local/Temp/x.exe", "temporary"),
        ("/home/a/Downloads/tool/run", "downloads"),
        ("C:/Users/a/Desktop/invoice.exe", "desktop"),
        ("/home/a/Desktop/project/target/debug/app", "ordinary"),
        ("C:/ProgramData/x.exe", "data"),
        ("C:/ProgramData/Vendor/x.exe", "ordinary"),
        ("/Users/Shared/x", "data"),
        ("//server/share/x.exe", "share"),
        ("/memfd:x", "memory"),
    ],
)
def test_program_location_is_classified_by_path(path, expected_location):
    assert classify_program_location(path) == expected_location
