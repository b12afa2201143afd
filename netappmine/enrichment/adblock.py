"""Translate Adblock rules, which apply to a page's requests, into entries that apply to connections.

A connection shows neither the URL nor the page that caused it. So a blocking rule is used only if it covers a
whole host, whichever page makes the request. An exception is used if it covers a whole host on every site or on the
host's own site: one allowed request needs the connection.
"""

import re
from functools import lru_cache

from netappmine.concepts.hostnames import encode_hostname
from netappmine.enrichment.address_ranges import clip_to_public, parse_range
from netappmine.enrichment.domains import get_public_suffixes, get_registrable_domain
from netappmine.enrichment.list_entries import EXACT_PREFIX, AddressRange, Cancellation, ListEntry, NameEntry, Priority
from netappmine.model.lists import SkipReason

# `||` anchors at a domain or subdomain, and AdGuard's `|` at the start of the host. A name that ends with a
# dot, as in `||ads.example.`, is a prefix of other names.
_HOST_RULE = re.compile(
    r"(?P<exception>@@)?(?P<anchor>\|\|?)(?P<name>[^\s/^$*|:?]++)(?:\^[|*]?|/\*?|(?<!\.))(?:\$(?P<options>.*))?"
)
_OPTION_ALIASES = {
    "3p": "third-party",
    "~1p": "third-party",
    "~first-party": "third-party",
    "1p": "~third-party",
    "~3p": "~third-party",
    "first-party": "~third-party",
    "doc": "document",
    "css": "stylesheet",
    "frame": "subdocument",
    "xhr": "xmlhttprequest",
}
_WHOLE_HOST_TYPES = frozenset({"all", "document", "network"})
_RESOURCE_TYPES = frozenset({"font", "image", "media", "object", "script", "stylesheet", "subdocument"})
_REQUEST_TYPES = _WHOLE_HOST_TYPES | _RESOURCE_TYPES | {"other", "ping", "websocket", "xmlhttprequest"}
_ALL_TYPES = _REQUEST_TYPES | {"popup"}
_PARTY_OPTIONS = frozenset({"third-party", "~third-party"})
_NEUTRAL_OPTIONS = frozenset({"important", "match-case", "reason"})
_SITE_OPTIONS = frozenset({"domain", "from"})
_OPTION_CACHE_SIZE = 16
"""Most rules of a list share a few combinations of options."""


def parse_rule(line: str) -> ListEntry | SkipReason:
    """Return the entry for the network rule `line`, or the reason why it has none."""
    rule = _HOST_RULE.fullmatch(line)
    if rule is None:
        return "url_pattern"
    options = _parse_options(rule["options"] or "")
    entry = _build_entry(rule, options - {"badfilter"})
    if "badfilter" in options and not isinstance(entry, str):
        return Cancellation(entry)
    return entry


@lru_cache(_OPTION_CACHE_SIZE)
def _parse_options(text: str) -> frozenset[str]:
    options = text.lower().replace(" ", "").split(",")
    return frozenset(_OPTION_ALIASES.get(option, option) for option in options if option)


def _build_entry(rule: re.Match[str], options: frozenset[str]) -> NameEntry | AddressRange | SkipReason:
    hostname = encode_hostname(rule["name"])
    address_range = None if hostname else parse_range(rule["name"])
    if not (hostname or address_range):
        return "url_pattern"
    name = hostname or rule["name"]
    key = name if rule["anchor"] == "||" else EXACT_PREFIX + name
    is_important = "important" in options
    if rule["exception"]:
        if not _is_host_exception(name, options):
            return "conditional"
        return NameEntry([key], Priority.IMPORTANT_EXCEPTION if is_important else Priority.EXCEPTION, options)
    if not _is_host_block(options):
        return "third_party" if "third-party" in options else "conditional"
    if address_range:
        return clip_to_public(address_range) or "not_public"
    if key in get_public_suffixes():
        return "public_suffix"
    if "." not in name:  # a prefix of names, as in `||login-check-`
        return "url_pattern"
    return NameEntry([key], Priority.IMPORTANT_BLOCK if is_important else Priority.BLOCK, options)


@lru_cache(_OPTION_CACHE_SIZE)
def _is_host_block(options: frozenset[str]) -> bool:
    """Return whether a blocking rule with `options` covers the whole host.

    Request types are alternatives, so `$document,popup` blocks at least what `$document` does.
    """
    conditions = {option.partition("=")[0] for option in options} - _NEUTRAL_OPTIONS
    return not conditions or (conditions <= _ALL_TYPES and not conditions.isdisjoint(_WHOLE_HOST_TYPES))


def _is_host_exception(name: str, options: frozenset[str]) -> bool:
    """Return whether an exception with `options` allows some request to the host `name`, on its own site or on all.

    Options such as `$generichide` and `$popup` allow no request.
    """
    conditions = set()
    for option in options:
        option_name, _, value = option.partition("=")
        if option_name not in _SITE_OPTIONS:
            conditions.add(option_name)
        elif not _contains_own_site(name, value.split("|")):
            return False
    conditions -= _NEUTRAL_OPTIONS | _PARTY_OPTIONS
    return not conditions or any(condition.removeprefix("~") in _REQUEST_TYPES for condition in conditions)


def _contains_own_site(name: str, sites: list[str]) -> bool:
    """Return whether a rule that is limited to `sites` applies on the site of the host `name`.

    A site that starts with `~` is excluded. If all are excluded, the rule applies on every other site.
    """
    included_sites = [site for site in sites if not site.startswith("~")]
    return not included_sites or get_registrable_domain(name) in map(get_registrable_domain, included_sites)
