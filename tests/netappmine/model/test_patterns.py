import pytest

from netappmine.model.items import Item
from netappmine.model.patterns import DatasetPatterns, Pattern, PatternPart, TrafficTotals, UnexplainedTraffic

DOMAIN = Item("bücher", "domain", "a.example")
SERVICE = Item("bücher", "service", "45.9.1.1", "tcp", 443, "out")
PART = PatternPart(
    app="bücher",
    destination="a.example",
    services=("TCP 443",),
    direction="out",
    items=(SERVICE, DOMAIN),
    domain="a.example",
)
PATTERN = Pattern(parts=(PART,), count=1, is_maximal=True, interval=None, first_seen=0, last_seen=0)


def test_pattern_id_equals_the_id_that_earlier_releases_printed():
    assert PATTERN.compute_id("bücher") == "p4ca8ea3"
    assert PATTERN._replace(key="bücher None out a.example ").compute_id("*") == "pd41e17c"


def test_pattern_items_exclude_duplicates_and_occasional_parts():
    occasional_part = PART._replace(role="occasional", items=(Item("bücher", "domain", "b.example"),))
    assert PATTERN._replace(parts=(PART, PART, occasional_part)).items == [SERVICE, DOMAIN]


@pytest.mark.parametrize(
    ("hosts", "expected_pattern"),
    [
        (("edge-1.cdn.a.example", "edge-17.cdn.a.example"), "*.cdn.a.example"),
        (("www.a.example",), "www.a.example"),
        (("www.a.example", "api.a.example"), "a.example"),
        ((), "45.9.1.1"),
    ],
)
def test_part_destination_pattern_generalizes_its_hosts(hosts, expected_pattern):
    assert PART._replace(destination="45.9.1.1", hosts=hosts).destination_pattern == expected_pattern


def test_part_filter_items_are_its_hosts_or_else_its_most_specific_items():
    assert PART.filter_items == [SERVICE]
    named_part = PART._replace(hosts=("www.a.example",), ip="45.9.1.1")
    assert named_part.filter_items == [Item("bücher", "host", "www.a.example")]


def test_map_parts_transforms_the_parts_of_patterns_and_of_unexplained_traffic():
    unexplained = UnexplainedTraffic(
        TrafficTotals(3), destination_count=1, top_parts=(PART,), first_seen=0, last_seen=0
    )
    original = DatasetPatterns("bücher", patterns=(PATTERN,), explained_count=4, unexplained=unexplained)
    mapped = original.map_parts(lambda part: part._replace(owner="Example"))
    assert mapped.patterns[0].parts == mapped.unexplained.top_parts == (PART._replace(owner="Example"),)
    assert mapped.connection_count == 7
