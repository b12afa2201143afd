"""Build the TLS ClientHello of Chrome, whose JA4 fingerprint is published."""

from sample_pcaps.synthesis import add_length_prefix

CHROME_CIPHER_SUITES = "1301 1302 1303 c02b c02f c02c c030 cca9 cca8 c013 c014 009c 009d 002f 0035"
CHROME_EXTENSIONS = "002d 0033 0010 fe0d 0017 44cd 0000 000b 000a 002b ff01 0023 0012 0005 000d 001b"

_EXTENSION_DATA = {
    "0000": add_length_prefix(2, b"\0", add_length_prefix(2, b"a.example")),  # server_name
    "0010": add_length_prefix(2, add_length_prefix(1, b"h2"), add_length_prefix(1, b"http/1.1")),  # ALPN
    "002b": add_length_prefix(1, bytes.fromhex("7a7a 0304 0303")),  # supported_versions
    "000d": add_length_prefix(2, bytes.fromhex("0403 0804 0401 0503 0805 0501 0806 0601")),  # signature_algorithms
}


def build_chrome_hello(extension_types=CHROME_EXTENSIONS):
    """Return the handshake message. `extension_types` are hexadecimal. Each list starts with a GREASE value."""
    extensions = (
        bytes.fromhex(extension_type) + add_length_prefix(2, _EXTENSION_DATA.get(extension_type, b""))
        for extension_type in ["1a1a", *extension_types.split()]
    )
    body = (
        b"\3\3",  # legacy_version
        bytes(33),  # random, and an empty session id
        add_length_prefix(2, bytes.fromhex(f"2a2a {CHROME_CIPHER_SUITES}")),
        add_length_prefix(1, b"\0"),  # compression methods
        add_length_prefix(2, *extensions),
    )
    return b"\1" + add_length_prefix(3, *body)
