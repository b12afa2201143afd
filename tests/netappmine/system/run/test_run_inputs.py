"""What a run reads of the system, and how it limits what it keeps."""

import pytest

from capture.live.run.messages import RunPolicy
from netappmine.enrichment.resolver_files import read_run_policy
from netappmine.system.run import traffic
from tests.support.runs import build_connection, build_traffic


def test_resolver_files_give_servers_search_domains_and_hosts(tmp_path):
    assert read_run_policy(None, tmp_path) == RunPolicy()
    (tmp_path / "resolv.conf").write_text(
        "domain old.test\nnameserver FE80::1%eth0\nnameserver x\nsearch Corp.test. .\n"
    )
    (tmp_path / "hosts").write_text("127.0.0.1 localhost\n0.0.0.0 ads.example\n10.0.0.5 nas.test nas # backups\n#\n")
    hosts = ("10.0.0.5", "nas.test"), ("10.0.0.5", "nas")
    assert read_run_policy(("nas",), tmp_path) == RunPolicy(("nas",), ("fe80::1",), ("corp.test",), hosts)


def test_flood_of_repeats_cannot_hide_a_new_destination(monkeypatch):
    monkeypatch.setattr(traffic, "MAX_REPEATED_CONNECTIONS", 2)
    monkeypatch.setattr(traffic, "MAX_CONNECTIONS", 3)
    collector = traffic.TrafficCollector()
    for host in ["a.example"] * 5 + ["b.example", "c.example"]:
        collector.add_traffic(build_traffic(build_connection(host), unlisted=(host,)))
    assert [batch.connections[0].unlisted[0] for batch in collector.batches] == ["a.example", "a.example", "b.example"]
    assert (collector.omitted_count, len(collector.unlisted_entries)) == (4, 3)


@pytest.mark.linux
def test_landlock_rules_cover_everything_beside_the_cgroup_mount(tmp_path):
    from netappmine.system.run.cgroup_guard import iter_other_paths  # Linux only

    for path in ("home/user", "sys/kernel", "sys/fs/bpf", "sys/fs/cgroup/user.slice"):
        (tmp_path / path).mkdir(parents=True)
    paths = iter_other_paths(tmp_path, [tmp_path / "sys/fs/cgroup"])
    assert sorted(str(path.relative_to(tmp_path)) for path in paths) == ["home", "sys/fs/bpf", "sys/kernel"]
