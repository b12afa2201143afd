"""What `forget --app` changes in a running monitor."""

from capture.process import Process
from netappmine.model.rules import Rule
from netappmine.store import rules
from netappmine.store.database import Database
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.waiting import wait_until

BROWSER = Process(8, "/usr/bin/browser")


def test_forget_removes_only_erased_names_from_helper(monitor):
    monitor.start()
    monitor.helper.report_connection(BROWSER, host="www.private.example")
    monitor.helper.report_connection(BROWSER, host="www.public.example")
    monitor.helper.report_connection(host="www.public.example")
    wait_until(lambda: len(read_json_rows("connections", monitor.database)) == 3)
    run_netappmine("forget", "--db", monitor.database, "--app", "browser", "--yes", check=True)
    wait_until(lambda: monitor.helper.removed_names == {"www.private.example", "private.example"})


def test_forget_reloads_rules_without_removed_lock(monitor):
    with Database(monitor.database, create=True) as database, database.open_transaction(write=True) as db_connection:
        rules.save_rule(db_connection, Rule("browser", allowed=("private.example",)))
    monitor.start()
    monitor.helper.report_connection(BROWSER, host="www.private.example")
    wait_until(lambda: monitor.get_status().rule_count == 1 and read_json_rows("connections", monitor.database))
    run_netappmine("forget", "--db", monitor.database, "--app", "browser", "--yes", check=True)
    wait_until(lambda: monitor.get_status().rule_count == 0)
