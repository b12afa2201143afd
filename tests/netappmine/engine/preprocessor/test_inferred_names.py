import pytest

from capture.hostnames.client_hello import ClientFingerprint
from netappmine.engine.api import EngineApi
from netappmine.engine.preprocessor.replay import store_replay
from netappmine.model.traffic import QueryScope
from netappmine.store.database import Database
from sample_pcaps.synthesis import PlannedConnection, derive_address
from tests.support.captures import START_SECONDS
from tests.support.simulated_traffic import convert_to_connection

TEAMS_HOSTS = ["teams.microsoft.com", "presence.teams.microsoft.com", "config.teams.microsoft.com"]
UNIDENTIFIED_CLIENT = ClientFingerprint("t12d", "603c48aa")
CHROMIUM_CLIENT = ClientFingerprint("t13d", "603c48aa", extensions=(17513,))
UNIDENTIFIED_NAME = "TLS client 603c48 (inferred)"
TEAMS_NAME = "Microsoft Teams 603c48 (inferred)"


@pytest.fixture
def api():
    with EngineApi(Database()) as api:
        yield api


def store_connections(api, hosts, client=UNIDENTIFIED_CLIENT, start=START_SECONDS):
    """Store each connection in a batch of its own. Return the stored applications' keys by name."""
    batches = []
    for index, host in enumerate(hosts):
        connection = convert_to_connection(PlannedConnection(None, start + index, derive_address(host), host))
        connection.client = client
        batches.append([connection])
    store_replay(api.database, batches)
    return api.queries.read_summary(QueryScope()).app_keys_by_name


@pytest.mark.parametrize(
    ("hosts", "expected_name"),
    [
        (TEAMS_HOSTS, TEAMS_NAME),
        ([*TEAMS_HOSTS, "substrate.office.com"], TEAMS_NAME),
        (["teams.microsoft.com", "ocsp.digicert.com", "app-measurement.com", "a.cloudfront.net"], TEAMS_NAME),
        ([*TEAMS_HOSTS, "en.wikipedia.org"], UNIDENTIFIED_NAME),
        ([*TEAMS_HOSTS, "unlisted.example"], UNIDENTIFIED_NAME),
        (["teams.microsoft.com", "www.bing.com"], UNIDENTIFIED_NAME),
        (["ocsp.digicert.com"], UNIDENTIFIED_NAME),
    ],
)
def test_client_is_named_only_if_its_hosts_are_those_of_one_product(api, hosts, expected_name):
    assert store_connections(api, hosts) == {expected_name: "inferred:tls client 603c48"}


def test_identified_browser_is_not_renamed(api):
    assert store_connections(api, TEAMS_HOSTS, CHROMIUM_CLIENT) == {"Chromium (inferred)": "inferred:chromium"}


def test_later_replay_does_not_change_a_stored_name(api):
    store_connections(api, ["ocsp.digicert.com"])
    assert list(store_connections(api, TEAMS_HOSTS, start=START_SECONDS + 100)) == [UNIDENTIFIED_NAME]
