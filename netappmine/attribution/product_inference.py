"""Name an unidentified TLS client after the product whose hosts it contacts.

A fingerprint identifies a TLS library, which a browser or several programs may share. So a client is named only if
its hosts are those of one product, and show no sign of browsing.
"""

from collections import Counter
from collections.abc import Iterable

from netappmine.catalog.destinations import find_host_match
from netappmine.model.catalog import UNKNOWN_DESTINATION, DestinationInfo
from netappmine.model.purposes import get_group_purposes

_AUXILIARY_PURPOSES = {*get_group_purposes("maintenance"), *get_group_purposes("tracking"), "sign-in", "push"}
"""Any application uses such services of other companies, so they are no evidence for or against a product."""


def infer_product(hosts: Iterable[str]) -> str | None:
    """Return the product of a client that contacted the distinct `hosts`, or None if they do not identify one.

    Apart from auxiliary services and shared hosting, most hosts must be the product's, and all its company's.
    """
    infos = list(filter(None, map(_get_evidence, hosts)))
    if len({info.company for info in infos}) != 1:
        return None
    ((product, host_count),) = Counter(info.product for info in infos).most_common(1)
    return product if 2 * host_count > len(infos) else None


def _get_evidence(host: str) -> DestinationInfo | None:
    """Return what is known about `host`, or None if contacting it says nothing about the client."""
    match = find_host_match(host)
    if match is None:
        return UNKNOWN_DESTINATION
    info = match.entry.info
    is_neutral = match.entry.is_shared or (info.purpose in _AUXILIARY_PURPOSES and not info.product)
    return None if is_neutral else info
