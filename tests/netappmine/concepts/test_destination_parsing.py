import pytest

from netappmine.concepts.destination_parsing import parse_destination


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" *.Example.ORG. ", "example.org"),
        ("https://user@www.example.org:8443/a?b", "www.example.org"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("10.1.2.3/8", "10.0.0.0/8"),
        ("2A00:0::1", "2a00::1"),
        ("http://[2a00::1]/", "2a00::1"),
    ],
)
def test_parse_destination_normalizes_names_urls_and_networks(text, expected):
    assert parse_destination(text) == expected


@pytest.mark.parametrize("text", ["", "a b", "1.2.3", "300.1.1.1", "a.example:80", "a..example", "10.0.0.0/33"])
def test_parse_destination_rejects_invalid_text(text):
    with pytest.raises(ValueError, match="is not a host"):
        parse_destination(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("straße.de", "xn--strae-oqa.de"),
        ("https://FAß.de/a", "xn--fa-hia.de"),
        ("βόλος.gr", "xn--nxasmm1c.gr"),
        ("ΒΌΛΟΣ", "xn--nxasmq6b"),
        ("_dmarc.BÜCHER.example.", "_dmarc.xn--bcher-kva.example"),
        ("例え。テスト", "xn--r8jz45g.xn--zckzah"),
        ("*.*.cdn.example", "cdn.example"),
    ],
)
def test_destination_is_encoded_with_idna_2008(text, expected):
    assert parse_destination(text) == expected


@pytest.mark.parametrize("text", ["a\u200db.example", "ü" * 64 + ".example", "a." * 127 + "example"])
def test_invalid_hostname_is_rejected(text):
    with pytest.raises(ValueError, match="is not a host"):
        parse_destination(text)
