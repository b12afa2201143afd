"""After `forget --app`, the application's host names are nowhere in the database."""

import pytest

from capture.process import Ancestor, Process
from netappmine.concepts.time_units import SECOND
from netappmine.engine.blocklists import blocklist_downloads
from netappmine.model.lists import ListInfo
from netappmine.model.rules import Rule
from netappmine.model.time_periods import Period
from netappmine.model.traffic import QueryScope
from netappmine.model.verdicts import ACCEPTED, Verdict
from netappmine.store import rules
from sample_pcaps.synthesis import PlannedConnection, plan_dns_lookup
from tests.capture.payloads import RESOLVER, build_dns_response
from tests.netappmine.engine.retention.helpers import (
    DAY_SECONDS,
    PROXY,
    is_text_stored,
    plan_proxied_connections,
    read_first_contacts,
    run_pruning,
)
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS
from tests.support.commands import run_netappmine

BROWSER = Process(1, "/usr/bin/browser")
SECOND_PROXY = Process(3, "/usr/sbin/squid")
SECRET_HOST = "www.hushhush.example"
PUBLIC_HOST = "www.public.example"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.db"


def is_secret_stored(path):
    return is_text_stored(path, "hushhush")


def read_hosts(history):
    return {(row.app, row.direction, row.host) for row in history.queries.iter_connections() if row.remote_port != 53}


def save_rules(history, *new_rules):
    with history.database.open_transaction(write=True) as db_connection:
        for rule in new_rules:
            rules.save_rule(db_connection, rule)


@pytest.mark.parametrize("proxies", [(PROXY,), (SECOND_PROXY, PROXY)], ids=["one proxy", "two proxies"])
def test_proxy_rows_findings_and_baseline_lose_only_exclusive_names(create_history, path, proxies):
    list_path = path.with_name("threats.txt")
    list_path.write_text("hushhush.example\n")
    blocklist_downloads.download_list(ListInfo("feed", "threat", str(list_path)), 1)
    planned = []
    for hour in range(24):
        start = START_SECONDS + 3600 * hour
        planned += plan_proxied_connections(MAILER, start, PUBLIC_HOST)
        planned += plan_proxied_connections(BROWSER, start + 100, PUBLIC_HOST, proxies)
        if hour > 12:
            planned += plan_proxied_connections(BROWSER, start + 200, SECRET_HOST, proxies)
    history = create_history(planned, path)
    assert {reviewed.finding.app for reviewed in history.findings.get_review(QueryScope()).findings} >= {
        "browser",
        "privoxy",
    }
    expected = {row for row in read_hosts(history) if row[0] != "browser" and row[2] != SECRET_HOST}

    history.retention.erase_history(Period(), ["browser"])

    assert not is_secret_stored(path)
    assert history.findings.get_review(QueryScope()).findings == []
    assert read_hosts(history) == expected
    assert ("privoxy", "out", PUBLIC_HOST) in expected


def test_proxy_rows_outside_the_period_remain(create_history, path):
    planned = [
        *plan_proxied_connections(BROWSER, START_SECONDS, SECRET_HOST),
        *plan_proxied_connections(BROWSER, START_SECONDS + 3600, SECRET_HOST),
    ]
    history = create_history(planned, path)
    assert history.retention.erase_history(Period((START_SECONDS + 60) * SECOND), ["browser"]) == 3
    assert [row.start // SECOND for row in history.queries.iter_connections() if row.host == SECRET_HOST] == [
        START_SECONDS
    ] * 3
    assert [row.queried_names for row in history.queries.iter_connections() if row.queried_names] == [(SECRET_HOST,)]


def test_cname_targets_and_recursive_resolver_queries_are_erased(create_history, path):
    target = "edge.hushhush-cdn.example"
    planned = [plan_dns_lookup(RESOLVER, START_SECONDS, name, REMOTE_IP) for name in ("hushhush.example", target)]
    planned.append(
        plan_dns_lookup(BROWSER, START_SECONDS + 1, SECRET_HOST, REMOTE_IP)._replace(
            response=build_dns_response(SECRET_HOST, target)
        )
    )
    create_history(
        [*planned, PlannedConnection(BROWSER, START_SECONDS + 2, REMOTE_IP, SECRET_HOST)], path
    ).retention.erase_history(Period(), ["browser"])
    assert not is_secret_stored(path)


def test_connection_with_an_unknown_owner_remains_without_the_name(create_history, path):
    history = create_history(
        [
            plan_dns_lookup(BROWSER, START_SECONDS, SECRET_HOST, REMOTE_IP),
            PlannedConnection(None, START_SECONDS + 1, REMOTE_IP, duration=12),
        ],
        path,
    )
    assert [row.host for row in history.queries.iter_connections()] == [None, SECRET_HOST]
    history.retention.erase_history(Period(), ["browser"])
    assert [(row.remote_ip, row.host) for row in history.queries.iter_connections()] == [(REMOTE_IP, None)]
    assert not is_secret_stored(path)


def test_lock_and_verdicts_are_removed_and_reported(create_history, path):
    planned = [
        *plan_proxied_connections(BROWSER, START_SECONDS, SECRET_HOST),
        *plan_proxied_connections(MAILER, START_SECONDS + 60, PUBLIC_HOST),
    ]
    history = create_history(planned, path)
    keys = history.queries.read_summary(QueryScope()).app_keys_by_name
    save_rules(
        history,
        Rule("browser", keys["browser"], allowed=("hushhush.example",)),
        Rule("privoxy", keys["privoxy"], allowed=("hushhush.example", "public.example")),
        Rule("mailer", keys["mailer"], allowed=("public.example",)),
        Rule("browser", keys["browser"], port=25),
    )
    history.verdicts.add_verdicts(
        [
            Verdict(ACCEPTED, "browser", keys["browser"], destinations=("pruned.hushhush-old.example",)),
            Verdict(ACCEPTED, "browser", keys["browser"], kinds=("hours",)),
            Verdict(ACCEPTED, "privoxy", destinations=("*.hushhush.example", "public.example")),
            Verdict(ACCEPTED, "privoxy", destinations=(SECRET_HOST,)),
        ]
    )

    result = run_netappmine("forget", "--db", path, "--app", "browser", "--yes")

    assert result.stderr.splitlines() == [
        "Erased the history of browser: 3 connections.",
        "Removed the lock on browser, which listed its hosts. It is no longer restricted.",
        "The lock on privoxy no longer allows the erased hosts.",
        "A rule still names browser; `netappmine block remove 4` deletes it.",
        "Removed the erased destinations from 3 verdicts.",
    ]
    assert [(rule.id, rule.allowed) for rule in history.firewall.read_rules()] == [
        (2, ("public.example",)),
        (3, ("public.example",)),
        (4, None),
    ]
    assert [(verdict.id, verdict.destinations) for verdict in history.verdicts.read_verdicts()] == [
        (2, ()),
        (3, ("public.example",)),
    ]
    assert not is_secret_stored(path)


def test_erasing_a_period_of_an_application_narrows_its_lock(create_history, path):
    history = create_history(
        [
            PlannedConnection(BROWSER, START_SECONDS, REMOTE_IP, PUBLIC_HOST),
            PlannedConnection(BROWSER, START_SECONDS + 3600, REMOTE_IP, SECRET_HOST),
        ],
        path,
    )
    save_rules(history, Rule("browser", allowed=("hushhush.example", "public.example")))
    history.retention.erase_history(Period((START_SECONDS + 60) * SECOND), ["browser"])
    assert [rule.allowed for rule in history.firewall.read_rules()] == [("public.example",)]
    assert not is_secret_stored(path)


def test_lock_of_the_parent_program_loses_the_names(create_history, path):
    child = BROWSER.replace_ancestors((Ancestor(MAILER.pid, MAILER.path),))
    history = create_history(
        [
            PlannedConnection(MAILER, START_SECONDS, REMOTE_IP, PUBLIC_HOST),
            PlannedConnection(child, START_SECONDS + 5, REMOTE_IP, SECRET_HOST),
        ],
        path,
    )
    save_rules(history, Rule("mailer", allowed=("hushhush.example", "public.example")))
    history.retention.erase_history(Period(), ["browser"])
    assert [rule.allowed for rule in history.firewall.read_rules()] == [("public.example",)]


def test_resolver_keeps_only_the_lookups_of_shared_names(create_history, path):
    planned = [
        plan_dns_lookup(RESOLVER, START_SECONDS + index, host, REMOTE_IP)
        for index, host in enumerate([SECRET_HOST, PUBLIC_HOST])
    ]
    planned += [PlannedConnection(BROWSER, START_SECONDS + 5, REMOTE_IP, host) for host in (SECRET_HOST, PUBLIC_HOST)]
    history = create_history([*planned, PlannedConnection(MAILER, START_SECONDS + 9, REMOTE_IP, PUBLIC_HOST)], path)
    history.retention.erase_history(Period(), ["browser"])
    assert [connection.queried_names for connection in history.queries.iter_connections()] == [(), (PUBLIC_HOST,), ()]
    assert not is_secret_stored(path)


def test_names_of_pruned_connections_are_erased_from_a_proxy_unless_they_are_shared(create_history, path):
    planned = [
        *plan_proxied_connections(BROWSER, START_SECONDS, SECRET_HOST),
        *plan_proxied_connections(BROWSER, START_SECONDS + 60, PUBLIC_HOST),
        *plan_proxied_connections(MAILER, START_SECONDS + 120, PUBLIC_HOST),
        *plan_proxied_connections(MAILER, START_SECONDS + 2 * DAY_SECONDS, "recent.example"),
    ]
    history = create_history(planned, path)
    assert run_pruning(history, keep_days=1) == 12
    history.retention.erase_history(Period(), ["browser"])
    assert {app for app, host in read_first_contacts(history) if host == PUBLIC_HOST} == {"mailer", "privoxy"}
    assert not is_secret_stored(path)
