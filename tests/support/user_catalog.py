"""Write a user's catalog file into the test's private configuration directory."""

from netappmine.catalog.loading import get_user_directory, reload_if_changed


def write_user_purposes(purposes_by_domain):
    """Replace the file that assigns each domain its purpose. A monitor that the test starts reads it too."""
    entries = (
        f'[[group.entry]]\nhosts = ["{domain}"]\npurpose = "{purpose}"\n'
        for domain, purpose in purposes_by_domain.items()
    )
    path = get_user_directory() / "destinations" / "purposes.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(["[[group]]\n", *entries]))
    reload_if_changed()
