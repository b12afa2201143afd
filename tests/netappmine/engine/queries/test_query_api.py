from netappmine.model.lists import ListInfo
from netappmine.model.traffic import QueryScope
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS


def test_last_hour_is_compared_with_the_median_of_the_active_hours(create_history):
    planned = [
        PlannedConnection(MAILER, START_SECONDS + 7200 * index, REMOTE_IP, bytes_out=1000 * (index + 1))
        for index in range(5)
    ]
    planned.append(PlannedConnection(MAILER, START_SECONDS + 50_000, REMOTE_IP, bytes_out=90_000))
    queries = create_history(planned).queries
    byte_counts = [connection.bytes_out for connection in queries.iter_connections()]
    last_hour = queries.read_last_hour("mailer")
    median_bytes_out, _ = last_hour.hourly_medians
    assert last_hour.bytes_out == byte_counts[-1]
    assert median_bytes_out == byte_counts[2]
    assert queries.read_last_hour("nobody") == (0, 0, None)


def test_listed_domains_include_a_tracker_that_ranks_too_low_for_the_profile(create_history, tmp_path):
    planned = [
        PlannedConnection(MAILER, START_SECONDS + index, f"198.51.{index}.9", f"site{index}.example", bytes_out=9000)
        for index in range(210)
    ]
    planned.append(PlannedConnection(MAILER, START_SECONDS, REMOTE_IP, "pixel.ads.example", bytes_out=1))
    history = create_history(planned)
    assert history.queries.read_listed_domains(QueryScope(), "mailer") == []
    list_path = tmp_path / "list.txt"
    list_path.write_text("pixel.ads.example\n")

    history.blocklists.download_list(ListInfo("ads", "tracker", str(list_path)), 1)

    profile = history.queries.read_profile(QueryScope(), "mailer")
    assert "ads.example" not in [domain.total.name for domain in profile.domains]
    listed_domains = history.queries.read_listed_domains(QueryScope(), "mailer")
    assert [domain.total.name for domain in listed_domains] == ["ads.example"]
