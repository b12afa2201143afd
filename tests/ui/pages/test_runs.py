from netappmine.engine.runs.storage import store_run
from netappmine.presentation.run_profile import parse_profile
from tests.support.captures import store_planned_connections
from tests.support.commands import run_netappmine
from tests.support.runs import DOWNLOADER, build_connection, build_run, build_traffic
from tests.ui.helpers import MAILER_CONNECTIONS, show_page, wait_until_idle


def test_page_shows_the_command_to_type_until_there_is_a_run(open_window, tmp_path, save_screenshots):
    database_path = tmp_path / "history.db"
    with store_planned_connections(MAILER_CONNECTIONS, database_path) as api:
        window = open_window(database_path)
        page = show_page(window, "Runs")
        assert page.empty_state.command_edit.isVisible()
        assert page.empty_state.command_edit.text().startswith("netappmine run -- ")
        save_screenshots(window, "no-runs")

        store_run(api.database, build_run(), [build_traffic(build_connection("registry.npmjs.org"))])
        blocked_connection = build_connection("collect.stats.example", DOWNLOADER, 60, local_port=41001)
        traffic = [
            build_traffic(build_connection("registry.npmjs.org", offset_seconds=60)),
            build_traffic(blocked_connection, is_blocked=True, unlisted=("collect.stats.example",)),
        ]
        store_run(api.database, build_run(offset_seconds=60, allowed=("github.com", "registry.npmjs.org")), traffic)
    show_page(window, "Runs")
    name_column = page.tree_table.columns[0]
    assert [name_column.format_accessible_text(row) for row in page.tree_table.rows] == [
        "installer",
        "registry.npmjs.org",
        "curl",
        "collect.stats.example, Blocked, New",
    ]
    assert page.totals_label.text().startswith("2 destinations, 1 blocked, 1 new since run 1;")

    page.save_profile(tmp_path / "window.toml")
    wait_until_idle(window)
    profile = (tmp_path / "window.toml").read_bytes()
    assert parse_profile(profile) == ["github.com", "registry.npmjs.org"]
    run_netappmine("runs", 2, "--save-profile", tmp_path / "command.toml", "--db", database_path, check=True)
    assert (tmp_path / "command.toml").read_bytes() == profile

    page.run_table.selectRow(1)
    wait_until_idle(window)
    page.save_profile(tmp_path / "window.toml")
    wait_until_idle(window)
    assert parse_profile((tmp_path / "window.toml").read_bytes()) == ["registry.npmjs.org"]


def test_capture_has_no_runs_page(open_window):
    assert "Runs" not in open_window(MAILER_CONNECTIONS).page_names
