"""The Public Suffix List's private section: the names under which unrelated parties can have names.

Parsing all of its rules would add a third to the catalog's load time, so its text is searched for each domain instead.
"""

import re
from functools import cache, lru_cache
from pathlib import Path

from publicsuffixlist import PSLFILE

from netappmine.concepts.hostnames import is_in_domain

SUFFIX_LIST_PATH = Path(PSLFILE)


def find_private_suffix(host: str, domain: str) -> str | None:
    """Return a private suffix of `host` that is below `domain`, or None if there is none."""
    return next((suffix for suffix in _list_suffixes_below(domain) if is_in_domain(host, suffix)), None)


@lru_cache(maxsize=256)
def _list_suffixes_below(domain: str) -> tuple[str, ...]:
    """A wildcard rule contributes its parent."""
    rules = _read_private_rules()
    if f".{domain}\n" not in rules:
        return ()
    return tuple(rule for rule in rules.split() if rule.endswith(f".{domain}"))


@cache
def _read_private_rules() -> str:
    """Return one rule on each line. International rules are left undecoded, as host names are in ASCII."""
    section = SUFFIX_LIST_PATH.read_bytes().partition(b"===BEGIN PRIVATE DOMAINS===")[2]
    return re.sub(rb"//.*\n|\r", b"", section).replace(b"*.", b"").decode("latin-1")
