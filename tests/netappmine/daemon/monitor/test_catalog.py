from concurrent.futures import ThreadPoolExecutor

from tests.support.catalog import write_user_file
from tests.support.commands import read_json_rows
from tests.support.waiting import wait_until


def read_current_traffic(monitor, host):
    """Return the rows of `now` while the helper reports connections to `host`."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(read_json_rows, "now", "--db", monitor.database)

        def report_traffic_until_done():
            monitor.helper.report_connection(host=host, open=True)
            monitor.helper.advance_clock(1, step=1)
            return future.done()

        wait_until(report_traffic_until_done, 100)
        return future.result()


def test_monitor_reports_invalid_user_file_and_applies_its_correction(monitor):
    monitor.start()
    path = write_user_file("destinations", "\n[[group")
    wait_until(lambda: f"{path}, line 2" in monitor.get_status().problem)
    [row] = read_current_traffic(monitor, "doubleclick.net")
    assert (row["purpose"], row["company"]) == ("ads", "Google")

    write_user_file("destinations", '[[group]]\nentry = [{ purpose = "sync", hosts = ["doubleclick.net"] }]')
    wait_until(lambda: monitor.get_status().state == "watching")
    [row] = read_current_traffic(monitor, "doubleclick.net")
    assert (row["purpose"], row["company"]) == ("sync", None)
