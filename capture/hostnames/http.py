"""Parse or redact the request line and headers of an HTTP/1 request, which may be incomplete."""

import re
from functools import lru_cache

from capture.hostnames.client_hello import NOT_A_HELLO, ClientFingerprint, ClientHello
from capture.hostnames.normalization import normalize_host_name
from capture.process import decode_text

_METHOD = re.compile(rb"[A-Z_-]{1,16}( |\Z)")
_HOST_HEADER = re.compile(rb"\nhost:([^\r\n]*)\r?\n", re.IGNORECASE)
_USER_AGENT_HEADER = re.compile(rb"\nuser-agent:([^\r\n]{1,300})[^\n]*\n", re.IGNORECASE)
_PROXY_TARGET = re.compile(rb"CONNECT ([^ @]+) |[A-Z]+ https?://(?:[^ /@]*@)?([^ /?]+)")
"""Group 1 is the host of a CONNECT request, and group 2 the host of an absolute URL."""
_UNREDACTED_LINE = re.compile(rb"(host|user-agent):|connect [^ @/]+ HTTP/", re.IGNORECASE)
_PREFIX_AND_VALUE = re.compile(rb"([A-Z]{3,16} |[\w-]{1,40}: |)(.*?)(?=( HTTP/1\.[01])?\r?\n|\Z)")
"""Group 1 is the method or header name, and group 2 the request target or header value."""
_END_OF_HEADERS = re.compile(rb"\n\r?\n")


def parse_request(stream: bytes) -> ClientHello:
    """Return the host and User-Agent of the request at the start of `stream`, or `NOT_A_HELLO` if it is not HTTP."""
    request_line, newline, _ = stream.partition(b"\n")
    if not _METHOD.match(request_line):
        return NOT_A_HELLO
    if newline and not request_line.rstrip().endswith((b" HTTP/1.1", b" HTTP/1.0")):
        return NOT_A_HELLO
    end_match = _END_OF_HEADERS.search(stream)
    end = end_match.end() if end_match else len(stream)
    source = "http"
    if newline and (target_match := _PROXY_TARGET.match(request_line)):
        host = normalize_host_name(target_match[1] or target_match[2])
        if target_match[1]:
            source = "proxy"
    else:
        host_match = _HOST_HEADER.search(stream, 0, end)
        host = normalize_host_name(host_match[1]) if host_match else None
    user_agent_match = _USER_AGENT_HEADER.search(stream, 0, end)
    fingerprint = _build_fingerprint(user_agent_match[1]) if user_agent_match else None
    return ClientHello(host, source, end_match is not None, fingerprint)


@lru_cache(maxsize=256)
def _build_fingerprint(user_agent: bytes) -> ClientFingerprint:
    return ClientFingerprint(decode_text(user_agent.strip()))


def redact_request(segment: bytes) -> bytes:
    """Return one TCP segment of a request without the body, and with asterisks for the target and header values.

    The Host and User-Agent headers and the target of a CONNECT request are kept.
    """
    end_match = _END_OF_HEADERS.search(segment)
    lines = segment[: end_match.end() if end_match else None].splitlines(keepends=True)
    return b"".join(
        line if _UNREDACTED_LINE.match(line) else _PREFIX_AND_VALUE.sub(_mask_value, line, 1) for line in lines
    )


def _mask_value(match: re.Match[bytes]) -> bytes:
    return match[1] + b"*" * len(match[2])
