import pytest

from capture.framing import MessageDecoder, encode_message
from capture.live.messages import CaptureReport, HelperMessage
from sample_pcaps.synthesis import plan_dns_lookup
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, replay_single_connection, synthesize_capture


def build_updates():
    """Return an update of a DNS connection that has a process, and a withdrawal."""
    capture = synthesize_capture([plan_dns_lookup(MAILER, START_SECONDS, "www.example.org", REMOTE_IP)])
    return [(1, replay_single_connection(capture)), (2, None)]


def test_report_updates_survive_encoding():
    report = CaptureReport(timestamp=1)
    report.pack_updates(build_updates())
    (decoded_report,) = MessageDecoder(HelperMessage).feed(encode_message(report))
    assert decoded_report.updates == build_updates()


def test_report_with_invalid_process_index_is_rejected_during_decoding():
    report = CaptureReport(timestamp=1)
    report.pack_updates(build_updates())
    report.processes = []
    with pytest.raises(ValueError, match="malformed"):
        MessageDecoder(HelperMessage).feed(encode_message(report))
