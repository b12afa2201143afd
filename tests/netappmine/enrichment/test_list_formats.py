import tempfile
from collections import Counter
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netappmine.concepts.hostnames import is_in_domain
from netappmine.enrichment.list_builder import build_list_file
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.model.lists import ListInfo

INFO = ListInfo("sample", "tracker", "sample.txt")


def load_list(*chunks):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        Path(directory, "sample.list").write_bytes(b"".join(build_list_file(INFO, chunks)[1]))
        return ListMatcher(Path(directory))


def get_matches(text, destinations):
    """Return those of the space-separated hosts and addresses that a list with `text` matches."""
    matcher = load_list(text)
    matches = []
    for destination in destinations.split():
        is_address = destination[0].isdigit()
        if matcher.get_matching_lists(None if is_address else destination, destination if is_address else None):
            matches.append(destination)
    return matches


@pytest.mark.parametrize(
    ("text", "listed", "unlisted"),
    [
        ("0.0.0.0 a.example B.example#note", "a.example b.example", "www.a.example"),
        ("||a.example^\n@@||b.a.example^", "a.example c.a.example", "b.a.example c.b.a.example"),
        ("@@||a.example^\n||b.a.example^\n0.0.0.0 a.example", "", "a.example b.a.example"),
        ("||a.example^\n@@|b.a.example^|", "c.b.a.example", "b.a.example"),
        ("||a.example^$important\n@@||b.a.example^", "b.a.example", ""),
        ("||a.example^$important\n@@||b.a.example^$important", "a.example", "b.a.example"),
        ("||a.example^\n@@||b.a.example^$script,~third-party", "a.example", "b.a.example"),
        ("||a.example^\n@@||b.a.example^$domain=www.a.example", "a.example", "b.a.example"),
        ("||a.example^\n@@||a.example^$domain=news.example\n@@||a.example/a.js", "a.example", ""),
        ("||a.example^\n@@||a.example^$generichide\n@@||a.example^$popup", "a.example", ""),
        ("||a.example^$badfilter\n||a.example^\n||b.example^", "b.example", "a.example"),
        ("||a.example^\n||a.example^$third-party,badfilter\n||a.example^$all,badfilter", "a.example", ""),
        ("||a.example^\n@@||a.example^\n@@||a.example^$badfilter", "a.example", ""),
        ("||a.example^$doc,popup\n||b.example\n||c.example/", "a.example b.example c.example", ""),
        ("||sentry.io^$third-party\nco.uk\n*.github.io", "", "docs.sentry.io bbc.co.uk me.github.io"),
        ("me.github.io\nec2-1.compute-1.amazonaws.com", "me.github.io ec2-1.compute-1.amazonaws.com", ""),
        ("straße.de\n||BÜCHER.example^", "xn--strae-oqa.de xn--bcher-kva.example", "strasse.de"),
        ('a.example,2030-01-01\n"b.example"\t7', "a.example b.example", ""),
        ("45.9.1.0\t45.9.1.255\t24\t812\tISP, Inc.\tUS\tabuse@isp.example", "45.9.1.255", "45.9.2.0"),
        ("45.9.1.1\t12\n45.9.1.3, 7\n45.9.1.5;ssh\n45.9.1.7:443", "45.9.1.1 45.9.1.3 45.9.1.5 45.9.1.7", ""),
        ("045.009.010.001\t300", "45.9.10.1", "37.9.8.1"),
        ('{"cidr":"45.9.0.0/20","sblid":"SBL1"}\n{"cidr":"2a06:e480::/29"}', "45.9.15.1 2a06:e481::1", ""),
        ("45.9.1.3 - 45.9.1.9", "45.9.1.3 45.9.1.9", "45.9.1.2 45.9.1.10"),
        ("45.9.1.0/24\n@@||45.9.1.7^\n||45.9.1.0/24", "45.9.1.8", "45.9.1.7"),
        ("||45.9.1.1^\n||45.9.1.2^\n||45.9.1.2^$badfilter", "45.9.1.1", "45.9.1.2"),
        (
            "32.0.0.0/3\n96.0.0.0/3\n192.0.0.0/3",
            "45.9.1.1 198.20.0.0",
            "198.18.0.1 198.19.255.255 100.64.0.1 192.0.0.4 2a00::1",
        ),
        ("::/8\n::ffff:0:0/96\n::/0", "2a00::1", "45.9.1.1 64:ff9b::2d09:101 2001:2::1"),
    ],
)
def test_list_matches_exactly_the_destinations_that_its_rules_cover(text, listed, unlisted):
    assert get_matches(text, f"{listed} {unlisted}") == listed.split()


SKIPPED_LINES = {
    "url_pattern": [
        "||a.example/ad.js",
        "||ads.*.example^",
        "||a.example.",
        "/ad[0-9]+/",
        "http://a.example/b",
    ],
    "third_party": ["||a.example^$third-party", "||a.example^$script,3p", "||a.example^$doc,~first-party"],
    "conditional": ["||a.example^$popup", "||a.example^$all,domain=b.example", "||a.example^$~document"],
    "cosmetic": ["a.example##.ad", "a.example,b.example#@#.ad", "a.example#?#div:has(> a)"],
    "public_suffix": ["co.uk", "||ru.net^", "*.github.io", "||zip^", "公司.cn"],
    "not_public": ["127.0.0.1 localhost", "::1 localhost.localdomain", "198.18.0.0/15", "10.0.0.1 7", "::/8"],
    "unrecognized": ["Start\tEnd", "a.example is down", "45.9.1.1 46.9.1.1", "300.1.1.1", '{"error":1}', "{"],
}
COMMENT_LINES = [
    "",
    " ",
    "# a.example",
    "####",
    "; a",
    "// a",
    "! a",
    "[Adblock Plus 2.0]",
    '{"type":"metadata"}',
]


@pytest.mark.parametrize(
    ("reason", "line"), [(reason, line) for reason, lines in SKIPPED_LINES.items() for line in lines]
)
def test_unused_line_is_counted_by_reason(reason, line):
    info, _ = build_list_file(INFO, [line])
    assert (info.entry_count, info.skipped_counts) == (0, {reason: 1})


def test_leading_punctuation_is_a_pattern_only_in_an_adblock_list():
    text = "##banner\n.ads.example"
    assert build_list_file(INFO, [text])[0].skipped_counts == {}
    assert build_list_file(INFO, ["[Adblock Plus 2.0]", text])[0].skipped_counts == {"cosmetic": 1, "url_pattern": 1}


def test_exception_for_the_host_overrides_its_cname_target():
    matcher = load_list("||tracker.example^\n@@||login.news.example^\n@@||ok.tracker.example^")
    assert matcher.get_matching_lists("stats.news.example", None, ("a.tracker.example",))
    assert not matcher.get_matching_lists("login.news.example", None, ("a.tracker.example",))
    assert not matcher.get_matching_lists("stats.news.example", None, ("ok.tracker.example",))


HOSTS = ["a.example", "b.example", "a.a.example", "b.a.example", "a.b.a.example"]
RULES = st.tuples(
    st.sampled_from(["0.0.0.0 {}", "||{}^", "||{}^$important", "@@||{}^", "@@||{}^$important"]),
    st.sampled_from(HOSTS),
)


def is_listed_by_model(rules, host):
    templates = {
        template for template, name in rules if (host == name if template[0] == "0" else is_in_domain(host, name))
    }
    if "@@||{}^$important" in templates:
        return False
    return "||{}^$important" in templates or (bool(templates) and "@@||{}^" not in templates)


@given(
    rules=st.lists(RULES, max_size=8),
    cancelled_rules=st.sets(RULES.filter(lambda rule: rule[0][0] != "0"), max_size=4),
    skipped_reasons=st.lists(st.sampled_from(list(SKIPPED_LINES)), max_size=5),
    random=st.randoms(),
)
def test_random_list_agrees_with_the_reference_model(rules, cancelled_rules, skipped_reasons, random):
    lines = [template.format(name) for template, name in rules]
    lines += [
        template.format(name) + ("," if "$" in template else "$") + "badfilter" for template, name in cancelled_rules
    ]
    lines = [random.choice([line, line.upper(), f" {line} "]) for line in lines]
    lines += [random.choice(SKIPPED_LINES[reason]) for reason in skipped_reasons]
    lines += random.sample(COMMENT_LINES, 3)
    random.shuffle(lines)
    split_index = random.randint(0, len(lines))
    matcher = load_list("\n".join(lines[:split_index]), "\n".join(lines[split_index:]))

    active_rules = [rule for rule in rules if rule not in cancelled_rules]
    for host in HOSTS:
        assert bool(matcher.get_matching_lists(host, None)) == is_listed_by_model(active_rules, host)
    expected_counts = Counter(skipped_reasons) + Counter(cancelled=len(rules) - len(active_rules))
    assert matcher.infos[0].skipped_counts == expected_counts


FRAGMENTS = [
    *"|^$*.-_#/ \taé1{,;:",
    "||",
    "@@",
    "*.",
    "::",
    "0.0.0.0 ",
    "45.9.1.1",
    "10.0.0.1",
    "2a06::",
    "/24",
    "a.example",
    "co.uk",
    ".localdomain",
]


@given(st.lists(st.lists(st.sampled_from([*FRAGMENTS, "a" * 63]), max_size=6).map("".join), max_size=30))
def test_bulk_and_line_by_line_parsing_give_the_same_file(lines):
    indented_lines = [f" {line}" for line in lines]  # the bulk patterns match no indented line
    assert build_list_file(INFO, ["\n".join(lines)]) == build_list_file(INFO, ["\n".join(indented_lines)])


ADDRESSES_ACROSS_BUCKETS = [
    ip_address(boundary) + offset for boundary in ("45.0.0.0", "46.0.0.0", "2a06::") for offset in range(-8, 8)
]
SMALL_NETWORKS = st.builds(
    lambda address, host_bit_count: ip_network((address, address.max_prefixlen - host_bit_count), strict=False),
    st.sampled_from(ADDRESSES_ACROSS_BUCKETS),
    st.integers(0, 3),
)


@given(st.lists(SMALL_NETWORKS, max_size=20))
def test_overlapping_and_adjacent_networks_are_merged_across_buckets(networks):
    matcher = load_list("\n".join(map(str, networks)))
    expected = {address for network in networks for address in network}
    assert {ip for ip in ADDRESSES_ACROSS_BUCKETS if matcher.get_matching_lists(None, str(ip))} == expected
    assert matcher.infos[0].network_count == sum(address - 1 not in expected for address in expected)


@given(st.text().filter(lambda text: "\n" not in text))
def test_non_comment_line_is_either_used_or_counted(text):
    info, _ = build_list_file(INFO, [f"a{text}"])
    assert info.entry_count + info.skipped_count == 1
