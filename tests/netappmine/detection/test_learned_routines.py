"""The ranking of the routines that were learned as normal."""

from netappmine.engine.api import EngineApi
from sample_pcaps.make_samples import HOUR, MONDAY
from tests.support.simulated_traffic import USUAL_TRAFFIC, plan_periodic_connections, store_simulated_connections
from tests.support.workstation import build_process, build_scripted_curl


def test_learned_routines_exclude_later_ones_and_put_the_most_unusual_first():
    uploads = plan_periodic_connections(
        build_scripted_curl("/opt/send.sh"), "drop.example", HOUR, MONDAY, bytes_out=10**6
    )
    later_connections = plan_periodic_connections(build_process("/opt/later"), "later.example", HOUR)
    with store_simulated_connections(USUAL_TRAFFIC + uploads + later_connections) as database:
        learned_routines = EngineApi(database).findings.find_learned_routines()
    assert [(routine.parts[0].destination, traits) for routine, traits in learned_routines] == [
        ("drop.example", ("upload", "script", "automatic")),
        ("imap.post.example", ("automatic",)),
    ]
