"""The `itemsets`, `rules` and `traffic-rules` commands, and the transaction files that they read."""

import gzip

import pytest

from netappmine.cli.transaction_files import read_baskets
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.paths import PROJECT_ROOT, SAMPLES_DIRECTORY

EXPECTED_ITEMSETS = [(["bread"], 3), (["whole milk"], 2), (["bread", "whole milk"], 2)]
LONG_FORMAT_OPTIONS = "--group-by", "day,till", "--item", "product"


def mine_itemsets(directory, content, *options, file_name="shop.csv"):
    """Write `content` to a file, and return the items and count of each itemset that occurs at least twice."""
    path = directory / file_name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(row["items"], row["count"]) for row in read_json_rows("itemsets", path, "--count", 2, *options)]


@pytest.mark.parametrize(
    "content",
    [
        "bread,whole milk\nbread\nwhole milk,bread,jam\n",
        '\ufeff"bread"; "whole milk";\r\n\r\n;;\r\nbread;;\r\nwhole milk;bread;"jam, red"',
        "bread\twhole milk\rbread\rwhole milk\tbread\tbread\r",
        gzip.compress(b"sep=|\nbread|whole milk\nbread\nwhole milk|bread|a,b;c\n", mtime=0),
    ],
    ids=["plain", "excel", "tabs", "gzip"],
)
def test_itemsets_reads_common_basket_file_dialects(tmp_path, content):
    assert mine_itemsets(tmp_path, content) == EXPECTED_ITEMSETS


def test_itemsets_merges_identical_looking_items_and_warns_about_similar_ones(tmp_path):
    content = "title\ncaf\u00e9 noir,a\ncafe\u0301\u00a0noir,A\n"
    assert mine_itemsets(tmp_path, content, "--skip", 1) == [(["caf\u00e9 noir"], 2)]
    assert "'A' and 'a' are counted apart" in run_netappmine("itemsets", tmp_path / "shop.csv").stderr


@pytest.mark.parametrize("basket_count", [1, 2, 3, 5, 6])
@pytest.mark.parametrize(
    ("line_end", "trailer"), [("\n", "\n"), ("\n", "\n" * 9), ("\r\n", " \r\n,,\r\n"), ("\n\n", "")]
)
def test_read_baskets_ignores_blank_lines(tmp_path, basket_count, line_end, trailer):
    baskets = [["bread", "whole milk"], ["bread", "jam"]] * 3
    path = tmp_path / "shop.csv"
    path.write_text("".join(",".join(basket) + line_end for basket in baskets[:basket_count]) + trailer, newline="")
    assert list(read_baskets(path, None, None, pytest.fail)) == baskets[:basket_count]


def test_read_baskets_with_numeric_last_basket_detects_no_heading(tmp_path):
    path = tmp_path / "shop.csv"
    path.write_text("tea,jam\n" * 5 + "7\n")
    assert list(read_baskets(path, None, None, pytest.fail)) == [["tea", "jam"]] * 5 + [["7"]]


def test_itemsets_reads_fimi_file(tmp_path):
    content = "@CONVERTED_FROM_TEXT\n1 2 \n1\n\n2  1 3\n"
    assert mine_itemsets(tmp_path, content, file_name="shop.dat") == [(["1"], 3), (["2"], 2), (["1", "2"], 2)]


def test_itemsets_reads_long_format_with_title_and_mixed_case_header(tmp_path):
    content = "Sales, March\n\nTill; Day ;PRODUCT\n1;mon;bread\n2;mon;bread\n;;\n"
    content += "1;tue;bread\n1;mon;whole milk\n1;tue;whole milk\n"
    assert mine_itemsets(tmp_path, content, *LONG_FORMAT_OPTIONS) == EXPECTED_ITEMSETS


@pytest.mark.parametrize(
    ("content", "options", "expected_message"),
    [
        (b"a,b;c\nd,e;f\n", (), "say which with --separator"),
        ("a,b\n".encode("utf-16"), (), "not UTF-8"),
        (b"Sales in March\n\na,b\nb,c\n", (), "may start with a heading"),
        (b"Sales in March\n\na,b\nb,c\n\n\n", (), "may start with a heading"),
        (b"Item 1,Item 2\n\na,b\n", (), "with --skip"),
        (b"Item 1,Item 2\na,b\n", (), "with --skip"),
        (b"Weekly shop\ntea,jam\ntea,egg\njam,egg\n", (), "with --skip"),
        (b"first,second\ntea,jam\ntea,egg\njam,egg\n", (), "with --skip"),
        (b"Exported baskets\n1 2\n1 3\n2 3\n", (), "with --skip"),
        (b'a,"b\n', (), "unexpected end"),
        (b"day,till,thing\n", LONG_FORMAT_OPTIONS, "no column 'product'; it has day, till and thing"),
        (b"day,till,product\n1,2,jam,red\n", LONG_FORMAT_OPTIONS, "more cells than the header"),
        (b"day,till,product\n1,2,jam\n,,tea\n", LONG_FORMAT_OPTIONS, "',,tea' has no day and till"),
        (",".join(map(str, range(40))).encode(), ("--limit", 99), "more than 99 itemsets"),
        (b"a", ("--algorithm", "magic"), "must be one of auto"),
    ],
)
def test_itemsets_with_invalid_input_fails_and_names_cause(tmp_path, content, options, expected_message):
    path = tmp_path / "invalid.csv"
    path.write_bytes(content)
    result = run_netappmine("itemsets", path, *options)
    assert result.returncode == 1
    assert expected_message in result.stderr
    assert result.stdout == ""


def test_rules_on_documented_example_finds_intruder_commands():
    grouping = "--group-by", "user,shell,address,host", "--item", "command"
    constraints = "--count", 3, "--if", "wget*", "--then", "history -c", "--max-length", 2
    (rule,) = read_json_rows("rules", PROJECT_ROOT / "docs/commands.csv", *grouping, *constraints)
    assert (rule["count"], rule["confidence"], rule["conviction"]) == (4, 1, None)


def test_traffic_rules_on_proxy_sample_links_browser_to_proxy():
    rows = read_json_rows("traffic-rules", SAMPLES_DIRECTORY / "through-a-proxy.pcapng.gz")
    expected_prefix = "When privoxy contacts news.example, firefox contacts this computer"
    assert any(row["summary"].startswith(expected_prefix) for row in rows)
