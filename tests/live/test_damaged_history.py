"""The kernel enforces rules from a database whose connections are unreadable."""

import subprocess
import sys

import pytest

from netappmine.store.database import Database
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.corruption import destroy_trees
from tests.support.testbed import SERVER_IP, TRAFFIC_SCRIPT
from tests.support.waiting import wait_until_equal


@pytest.mark.needs("nft")
def test_rule_in_damaged_database_blocks_until_removed(testbed):
    def can_connect(port):
        result = testbed.client.run(sys.executable, "-IS", TRAFFIC_SCRIPT, "tcp", SERVER_IP, port, check=False)
        return result.returncode == 0

    Database(testbed.database, create=True).close()
    run_netappmine("block", "add", "--port", 7001, "--db", testbed.database, check=True)
    destroy_trees(testbed.database, "connection_rows", "contacts", "apps", "records")
    testbed.client.start(*testbed.build_monitor_command("--duration", 300), stderr=subprocess.DEVNULL)
    wait_until_equal(lambda: read_json_rows("block", "list", "--db", testbed.database)[0]["state"], "in force", 60)
    assert not can_connect(7001)
    assert can_connect(7002)
    run_netappmine("block", "remove", 1, "--db", testbed.database, check=True)
    assert can_connect(7001)
