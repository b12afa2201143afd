import pytest

from capture.hostnames import tls
from capture.hostnames.client_hello import ClientFingerprint
from netappmine.attribution.client_inference import infer_application
from tests.netappmine.attribution.client_hellos import CHROME_EXTENSIONS, build_chrome_hello
from tests.support.commands import read_json_rows
from tests.support.paths import SAMPLES_DIRECTORY


def compute_fingerprint(extension_types):
    return tls.parse_client_hello(build_chrome_hello(extension_types), "tls").fingerprint


def test_chrome_hello_has_the_published_fingerprint_and_is_inferred_as_chromium():
    fingerprint = compute_fingerprint(CHROME_EXTENSIONS)
    assert fingerprint.label == "t13d1516h2_8daaf6152771_d8a2da3f94cd"
    assert infer_application(fingerprint).name == "Chromium (inferred)"


def test_resumed_tls_session_is_inferred_as_the_same_application():
    non_browser_extensions = CHROME_EXTENSIONS.replace("44cd", "")  # application_settings identifies Chromium
    new_session = compute_fingerprint(non_browser_extensions)
    resumed_session = compute_fingerprint(f"{non_browser_extensions} 0015 0029")  # padding and pre_shared_key
    assert new_session.label != resumed_session.label
    assert infer_application(new_session) == infer_application(resumed_session)


@pytest.mark.parametrize(
    ("user_agent", "expected_name"),
    [
        ("curl/7.88.1", "curl"),
        ("Microsoft BITS/7.8", "Microsoft BITS"),
        ("My%20App/3 CFNetwork/978", "My App"),
        ("Updater 2.1.4", "Updater"),
        ("Mozilla/5.0 (X11; rv:128.0) Gecko/20100101 Firefox/128.0", "Firefox"),
        ("Mozilla/5.0 AppleWebKit/537.36 Chrome/126.0 Safari/537.36", "Chromium"),
        ("12345", "HTTP client"),
    ],
)
def test_user_agent_gives_the_product_name_without_its_version(user_agent, expected_name):
    assert infer_application(ClientFingerprint(user_agent)).name == f"{expected_name} (inferred)"


def test_inferred_applications_are_marked_in_the_output():
    rows = read_json_rows("connections", SAMPLES_DIRECTORY / "television.pcap.gz")
    expected = {("DNS", "names", True), ("TLS", "web", True)}
    assert {(row["app"][:3], row["kind"], row["inferred"]) for row in rows} == expected


@pytest.mark.parametrize("command", ["connections", "apps"])
def test_classic_mode_infers_no_application(command):
    rows = read_json_rows(command, SAMPLES_DIRECTORY / "television.pcap.gz", "--classic")
    assert {(row["app"], row["inferred"]) for row in rows} == {("(unknown)", False)}
