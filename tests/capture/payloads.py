"""Build the DNS, TLS, HTTP and QUIC payloads that carry host names. The constants all name www.example.org."""

import hmac
import socket
import struct

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from scapy.layers.dns import DNS, DNSQR, DNSRR, dns_compress

from capture.hostnames import quic
from capture.process import Process
from sample_pcaps.synthesis import add_length_prefix, build_client_hello
from tests.support.captures import REMOTE_IP, build_pcap, replay_connections

RESOLVER = Process(9, "/usr/lib/systemd/systemd-resolved")
CLIENT_HELLO = build_client_hello("WWW.Example.org")
HTTP_REQUEST = b"GET /a HTTP/1.1\r\nX-Host: no\r\nhOsT: www.example.org:8080\r\n\r\n"
_CNAME_CHAIN = [
    DNSRR(rrname="www.example.org", type="CNAME", rdata="edge.cdn.example"),
    DNSRR(rrname="edge.cdn.example", rdata=REMOTE_IP),
]
DNS_RESPONSE = bytes(dns_compress(DNS(qr=1, qd=[DNSQR(qname="WWW.example.org")], an=_CNAME_CHAIN)))
SOCKS5_REQUEST = b"\5\1\0\3\x0fwww.example.org\1\xbb"

_ECH_CONFIG_CONTENTS = add_length_prefix(
    2,
    b"\1\0\x20",  # configuration ID and KEM
    add_length_prefix(2, bytes(32)),  # public key
    add_length_prefix(2, bytes(4)),  # cipher suites
    b"\0",  # maximum name length
    add_length_prefix(1, b"public.example"),
    b"\0\0",  # extensions
)
# (key, value) parameters for `build_https_response`.
IPV4_HINT = (4, socket.inet_aton(REMOTE_IP))
ECH_CONFIG = (5, add_length_prefix(2, b"\xfe\x0d", _ECH_CONFIG_CONTENTS))
DNS_TYPE_HTTPS = 65


def build_https_response(*parameters):
    """Return a DNS response with one HTTPS record (RFC 9460) for www.example.org."""
    data = b"\0\1\0" + b"".join(key.to_bytes(2) + add_length_prefix(2, value) for key, value in parameters)
    record = b"\xc0\x0c" + struct.pack("!HHI", DNS_TYPE_HTTPS, 1, 60) + add_length_prefix(2, data)
    return bytes(DNS(qr=1, ancount=1, qd=[DNSQR(qname="www.example.org", qtype=DNS_TYPE_HTTPS)])) + record


def build_dns_response(name, *cname_targets):
    """Return a response that resolves `name` to `REMOTE_IP`, through the chain of `cname_targets`."""
    chain = [name, *cname_targets]
    aliases = [DNSRR(rrname=chain[index], type="CNAME", rdata=target) for index, target in enumerate(cname_targets)]
    return bytes(DNS(qr=1, qd=[DNSQR(qname=name)], an=[*aliases, DNSRR(rrname=chain[-1], rdata=REMOTE_IP)]))


def build_quic_initial(version, frames, packet_number=0, connection_id=b"12345678"):
    """Return a client's encrypted Initial packet that holds `frames`, padded to 1,200 bytes (RFC 9001, section 5)."""
    parameters = quic.VERSIONS[version]
    secret = _expand_label(hmac.digest(parameters.salt, connection_id, "sha256"), b"client in", 32)
    key = _expand_label(secret, parameters.label + b" key", 16)
    iv = _expand_label(secret, parameters.label + b" iv", 12)
    header_key = _expand_label(secret, parameters.label + b" hp", 16)

    frames = frames.ljust(1200, b"\0")
    header = bytes([0xC0 | parameters.initial_type << 4]) + version.to_bytes(4) + add_length_prefix(1, connection_id)
    header += b"\0\0"  # The source connection ID and the token are empty.
    header += _encode_varint(1 + len(frames) + 16) + bytes([packet_number])
    ciphertext = AESGCM(key).encrypt((int.from_bytes(iv) ^ packet_number).to_bytes(12), frames, header)
    mask = Cipher(algorithms.AES(header_key), modes.ECB()).encryptor().update(ciphertext[3:19])
    return bytes([header[0] ^ mask[0] & 0x0F]) + header[1:-1] + bytes([packet_number ^ mask[1]]) + ciphertext


def build_crypto_frame(start, end):
    """Return a QUIC CRYPTO frame that holds `CLIENT_HELLO[start:end]`."""
    data = CLIENT_HELLO[start:end]
    return b"\x06" + _encode_varint(start) + _encode_varint(len(data)) + data


def replay_host_and_source(packets, remote_port=443):
    """Replay `packets`, and return `host` and `host_source` of the only connection to `remote_port`."""
    connections = replay_connections(build_pcap(packets))
    (connection,) = [connection for connection in connections if connection.remote_port == remote_port]
    return connection.host, connection.host_source


def _expand_label(secret, label, size):
    return hmac.digest(secret, size.to_bytes(2) + add_length_prefix(1, b"tls13 ", label) + b"\0\1", "sha256")[:size]


def _encode_varint(value):
    """Return the 2-byte form of QUIC's variable-length integer."""
    return (0x4000 | value).to_bytes(2)
