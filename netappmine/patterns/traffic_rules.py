"""Association rules between the domains that two applications contact in the same records."""

from array import array
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import repeat
from typing import NamedTuple

from netappmine.concepts.active_time import ActiveTimeline
from netappmine.concepts.dns import is_dns_connection
from netappmine.concepts.time_units import SLICE
from netappmine.mining import Rule, count_for, rules
from netappmine.model.applications import ALL_APPS
from netappmine.model.items import DOMAIN_ITEM, ITEM_KINDS, Item
from netappmine.patterns.record_index import RecordIndex

MIN_COUNT = 5
MIN_LIFT = 2
DEFAULT_SUPPORT = Fraction(1, 1000)


class TrafficRule(NamedTuple):
    antecedent_item: Item
    consequent_item: Item
    rule: Rule[int]
    directions: tuple[str, str]
    """The connection directions of the antecedent and the consequent."""


def mine_traffic_rules(
    records: RecordIndex, app_names: Sequence[str], min_support: Fraction | None, min_confidence: Fraction
) -> Iterator[TrafficRule]:
    """Yield rules between the domains of two applications that share records at least twice as often as by chance."""
    dataset = records.datasets[ALL_APPS]
    min_count = max(MIN_COUNT, count_for(min_support or DEFAULT_SUPPORT, len(records)))
    item_ids = [
        item_id for item_id in records.count_items(dataset, min_count) if item_id % len(ITEM_KINDS) == DOMAIN_ITEM
    ]
    contacts = dict(
        zip(item_ids, records.get_contacts(item_id // len(ITEM_KINDS) for item_id in item_ids), strict=True)
    )
    # DNS lookups accompany nearly all contacts, so their rules are uninformative.
    item_ids = [item_id for item_id in item_ids if not is_dns_connection(contacts[item_id].port)]
    rows = [row for items, count in records.project_records(dataset, item_ids).items() for row in repeat(items, count)]
    rows += repeat((), max(0, _count_active_slices(records) - len(rows)))
    items = dict(zip(item_ids, records.decode_items(item_ids), strict=True))
    mined_rules = rules(rows, min_count=min_count, min_confidence=min_confidence, max_length=2)
    for rule in sorted(mined_rules, key=lambda rule: (-rule.confidence, -rule.count)):
        antecedent = items[rule.antecedent[0]]
        consequent = items[rule.consequent[0]]
        is_requested = not app_names or not {ALL_APPS, antecedent.app, consequent.app}.isdisjoint(app_names)
        if antecedent.app != consequent.app and is_requested and rule.lift >= MIN_LIFT:
            directions = (contacts[rule.antecedent[0]].direction, contacts[rule.consequent[0]].direction)
            yield TrafficRule(antecedent_item=antecedent, consequent_item=consequent, rule=rule, directions=directions)


def _count_active_slices(records: RecordIndex) -> int:
    """Count the slices in which the computer was in use, including those without a record."""
    start_times = array("q", map(records.get_start_time, range(len(records))))
    return (
        ActiveTimeline(memoryview(start_times), start_times[-1] + SLICE).active_duration // SLICE if start_times else 0
    )
