"""Normalize, compare and generalize host names."""

import re

MAX_HOSTNAME_LENGTH = 253
# Underscores are invalid in host names, but DNS carries them. A numeric last label would be an address.
_ASCII_HOSTNAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*+(?![0-9]+$)[a-z0-9_-]{1,63}")


def encode_hostname(text: str) -> str | None:
    """Return `text` in lowercase ASCII without a trailing dot, as in traffic, or None if it is not a host name.

    International labels follow IDNA 2008 with the UTS 46 mapping, as in browsers: `straße.de` becomes
    `xn--strae-oqa.de`, which is not the same domain as `strasse.de`.
    """
    if not text.isascii():
        import idna  # importing it adds 7 ms to every command, and nearly all names are ASCII

        try:
            labels = idna.uts46_remap(text, std3_rules=False).split(".")
            text = ".".join(label if label.isascii() else idna.alabel(label).decode() for label in labels)
        except idna.IDNAError:
            return None
    hostname = text.lower().removesuffix(".")
    return hostname if len(hostname) <= MAX_HOSTNAME_LENGTH and _ASCII_HOSTNAME.fullmatch(hostname) else None


def get_hostname_pattern(host: str, domain: str) -> str:
    """Replace each label below `domain` that has a digit with `*`: `edge-17.example.org` gives `*.example.org`."""
    return re.sub(r"[^.]*\d[^.]*", "*", host.removesuffix(domain)) + domain


def is_in_domain(host: str, domain: str) -> bool:
    """Return whether `host` is `domain` or one of its subdomains."""
    return host == domain or host.endswith(f".{domain}")
