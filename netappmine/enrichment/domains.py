"""Find the registrable domain of a host name, by the Public Suffix List."""

import re
from functools import cache, lru_cache
from pathlib import Path

from publicsuffixlist import PSLFILE, PublicSuffixList

from netappmine.concepts.hostnames import encode_hostname


@lru_cache(maxsize=4096)
def get_registrable_domain(host: str) -> str:
    """Return the public suffix of `host` with one more label, or `host` itself if it is a public suffix.

    Parsing the whole list takes a tenth of a small replay, so only the rules of the top-level domain are parsed.
    """
    if "xn--" in host:
        suffix_list = _load_full_suffix_list()
    else:
        tld = host.rstrip(".").rpartition(".")[2].lower()
        suffix_list = _load_tld_suffix_list(tld if tld in _read_rules_by_tld() else "")
    return suffix_list.privatesuffix(host) or host


@cache
def get_public_suffixes() -> frozenset[str]:
    """Return the ASCII names under which unrelated parties have domains, such as `co.uk` and `github.io`.

    A wildcard rule contributes only its parent: a name that matches `*.compute.amazonaws.com` is one server.
    """
    rules = (rule.removeprefix("*.") for tld_rules in _read_rules_by_tld().values() for rule in tld_rules.split())
    return frozenset(filter(None, map(encode_hostname, rules)))


@cache
def _read_rules_by_tld() -> dict[str, str]:
    """Return the list's rules by top-level domain. The empty key has no rules, and serves every unlisted one.

    Each value has one rule on each line, which takes a third of the memory of a list.
    """
    rules_by_tld: dict[str, list[str]] = {"": []}
    for rule in re.findall(r"\n([^\s/]\S*)", Path(PSLFILE).read_text("utf-8")):
        rules_by_tld.setdefault(rule.rpartition(".")[2], []).append(rule)
    return {tld: "\n".join(rules) for tld, rules in rules_by_tld.items()}


@cache
def _load_tld_suffix_list(tld: str) -> PublicSuffixList:
    return PublicSuffixList(_read_rules_by_tld()[tld].split(), accept_encoded_idn=False)


@cache
def _load_full_suffix_list() -> PublicSuffixList:
    """Return all rules, including the Punycode forms of the international ones."""
    return PublicSuffixList()
