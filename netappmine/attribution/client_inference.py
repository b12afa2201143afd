"""Infer the application of a connection that has no process, from its TLS fingerprint, user agent or service."""

import re
from urllib.parse import unquote

from capture.hostnames.client_hello import ClientFingerprint
from netappmine.model.applications import INFERRED_KEY_PREFIX, UNKNOWN_APP, Application

CHROMIUM = "Chromium"
FIREFOX = "Firefox"
SAFARI = "Safari"

# TLS extension types.
_APPLICATION_SETTINGS_EXTENSIONS = {17513, 17613}
_DELEGATED_CREDENTIALS_EXTENSION = 34
_RECORD_SIZE_LIMIT_EXTENSION = 28
_ENCRYPT_THEN_MAC_EXTENSION = 22

# The first match applies, because Chromium's user agent also contains `Safari/`.
_BROWSERS_BY_TOKEN = {"Firefox/": FIREFOX, "Chrome/": CHROMIUM, "Safari/": SAFARI}
_PRODUCT_NAME = re.compile(r"[^\W\d][\w .+-]{0,39}?(?=\s*[/(;,]|[ _-]v?\d|$)")
_UNIDENTIFIED_CLIENT_KEY = re.compile(rf"{INFERRED_KEY_PREFIX}(?:tls|quic|gnutls|openssl) client ([0-9a-f]{{6}})")


def infer_application(hint: ClientFingerprint | str) -> Application:
    """Return the application for `hint`, which is a client's fingerprint or the name of a well-known service."""
    if isinstance(hint, str):
        name = hint
    elif hint.stable_hash:
        name = _identify_tls_client(hint)
    else:
        name = _parse_user_agent(hint.label)
    return Application(INFERRED_KEY_PREFIX + name.casefold(), f"{name} (inferred)", None) if name else UNKNOWN_APP


def parse_fingerprint_hash(app_key: str) -> str | None:
    """Return the hash in the key of an unidentified TLS client. Return None for any other key, such as a browser's."""
    match = _UNIDENTIFIED_CLIENT_KEY.fullmatch(app_key)
    return match[1] if match else None


def format_product_name(product: str, fingerprint_hash: str) -> str:
    """Return the name of a TLS client of `product`. It keeps the hash, since one product may have several clients."""
    return f"{product} {fingerprint_hash} (inferred)"


def _identify_tls_client(fingerprint: ClientFingerprint) -> str:
    """Return the client's name. Browsers are identified by extensions, since their hashes change with most releases."""
    extensions = set(fingerprint.extensions)
    if extensions & _APPLICATION_SETTINGS_EXTENSIONS:
        return CHROMIUM
    if {_DELEGATED_CREDENTIALS_EXTENSION, _RECORD_SIZE_LIMIT_EXTENSION} <= extensions:
        return FIREFOX
    family = "QUIC" if fingerprint.label.startswith("q") else "TLS"
    if _ENCRYPT_THEN_MAC_EXTENSION in extensions:
        family = "GnuTLS" if _RECORD_SIZE_LIMIT_EXTENSION in extensions else "OpenSSL"
    return f"{family} client {fingerprint.stable_hash[:6]}"


def _parse_user_agent(user_agent: str) -> str:
    """Return the product name in `user_agent` without its version, or an empty string if `user_agent` is empty."""
    user_agent = unquote(user_agent).strip('"')
    if user_agent.startswith("Mozilla/"):
        if "MSIE" in user_agent or "Trident/" in user_agent:
            return "Internet Explorer"
        return next((name for token, name in _BROWSERS_BY_TOKEN.items() if token in user_agent), "Web view")
    if match := _PRODUCT_NAME.match(user_agent):
        return match[0].strip()
    return "HTTP client" if user_agent else ""
