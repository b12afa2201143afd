"""Monitoring a real browser."""

import pytest

from tests.support.commands import run_netappmine
from tests.support.testbed import SERVER_IP


@pytest.mark.needs("chromium", "openssl")
def test_browser_processes_are_one_application_with_tls_host_names(testbed):
    testbed.start_https_server()
    testbed.server.start_script("resolve", SERVER_IP)
    testbed.start_monitor()
    for site in ("news", "wiki"):
        command = [*testbed.build_resolver_prefix(), *testbed.build_browser_command(site)]
        assert "widgets" in testbed.client.run(*command, f"https://www.{site}.example:8443/").stdout
    connections = testbed.stop_monitor()
    assert {connection.app for connection in connections} == {"chromium"}
    https_connections = [connection for connection in connections if connection.remote_port == 8443]
    hosts = {connection.host for connection in https_connections if connection.host_source == "tls"}
    assert hosts == {"www.news.example", "www.wiki.example", "cdn.widgets.example"}
    assert "widgets.example" in run_netappmine("profile", testbed.database, "--app", "chromium").stdout
