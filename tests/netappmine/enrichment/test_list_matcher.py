import gzip
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from netappmine.engine.blocklists import blocklist_downloads, list_source
from netappmine.enrichment.known_lists import KNOWN_LISTS
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.model.errors import UserError
from netappmine.model.lists import ListInfo
from netappmine.store.paths import get_lists_directory
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, synthesize_capture
from tests.support.commands import read_json_rows, run_netappmine

# Written by release 0.2.0 from "0.0.0.0 one.example", "ads.example", "45.9.0.0/16" and "198.18.0.0/15".
VERSION_1_FILE = (
    b'{"name":"old","kind":"threat","source":"/old.txt","updated":1,"names":2,"networks":2}  \n'
    + bytes.fromhex(
        "12a365069dd4d072 10946383f9bd599a"
        "00000000000000000000ffff2d090000 00000000000000000000ffff2d09ffff"
        "00000000000000000000ffffc6120000 00000000000000000000ffffc613ffff"
    )
)


def is_listed(host, ip=None):
    return bool(ListMatcher(get_lists_directory()).get_matching_lists(host, ip))


def add_list(tmp_path, content):
    (path := tmp_path / "list.txt").write_bytes(content)
    return blocklist_downloads.download_list(ListInfo("mine", "tracker", str(path)), 1)


@pytest.mark.parametrize(
    "content",
    [
        b"# hosts\n127.0.0.1 localhost\n0.0.0.0 t.ads.example # why\n",
        b"\xef\xbb\xbfADS.example.\r\n\r\n",
        b"*.ads.example\r",
        b"[Adblock Plus 2.0]\n! title\n||ads.example^\n||news.example/ad.js\nnews.example##.ad\n"
        b"||news.example^$script\n||good.example^\n@@||good.example^",
        gzip.compress(b"ads.example"),
    ],
    ids=["hosts", "windows", "wildcard", "adblock", "gzip"],
)
def test_list_in_each_format_matches_only_the_listed_domain(tmp_path, content):
    add_list(tmp_path, content)
    assert is_listed("t.ads.example")
    assert not any(map(is_listed, ["bads.example", "news.example", "good.example", "localhost", "example"]))


def test_network_entry_includes_its_bounds_and_excludes_private_addresses(tmp_path):
    add_list(tmp_path, b"8.8.8.0/24 ; SBL1\n8.8.8.4\n9.9.9.9\n2606:4700::/32\n192.168.0.0/16")
    assert all(is_listed(None, ip) for ip in ("8.8.8.0", "8.8.8.255", "9.9.9.9", "2606:4700::1"))
    assert not any(is_listed(None, ip) for ip in ("8.8.7.255", "8.8.9.0", "9.9.9.10", "192.168.1.1"))


@pytest.mark.parametrize("content", [b"", b"<html>ads.example", "ads.example".encode("utf-16"), b"\x1f\x8btruncated"])
def test_content_that_is_not_a_list_is_rejected(tmp_path, content):
    with pytest.raises(UserError):
        add_list(tmp_path, content)


def test_oversized_input_is_rejected_before_parsing(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="a line of over 1,000,000 characters"):
        add_list(tmp_path, b"a" * 2 * 10**6)
    monkeypatch.setattr(list_source, "MAX_SIZE", 10**6)
    with pytest.raises(UserError, match="over 1 MB"):
        add_list(tmp_path, gzip.compress(b"\n" * 2 * 10**6))


def test_no_line_is_lost_at_a_chunk_boundary(tmp_path):
    line_count = list_source.CHUNK_SIZE // 4
    info = add_list(tmp_path, "".join(f"||ads{index}.example^\r\n" for index in range(line_count)).encode())
    assert (info.name_count, info.skipped_counts) == (line_count, {})


def test_version_1_file_still_matches():
    get_lists_directory().mkdir(parents=True)
    (get_lists_directory() / "old.list").write_bytes(VERSION_1_FILE)
    assert is_listed("one.example") and is_listed("t.ads.example") and is_listed(None, "45.9.1.1")
    assert not (is_listed("www.one.example") or is_listed(None, "198.18.0.7"))


def test_peter_lowes_hosts_file_is_updated_from_the_edition_with_domains(monkeypatch):
    def open_location(location):
        is_hosts_file = "hostformat=hosts" in location
        return io.BytesIO(b"127.0.0.1 doubleclick.net" if is_hosts_file else b"||doubleclick.net^")

    monkeypatch.setattr(list_source, "_open_location", open_location)
    old_source = "https://pgl.yoyo.org/adservers/serverlist.php?hostformat=hosts&mimetype=plaintext"
    info = blocklist_downloads.download_list(ListInfo("peter-lowe", "tracker", old_source), 1)
    assert info.source == KNOWN_LISTS["peter-lowe"].source
    assert is_listed("ad.doubleclick.net")


def test_skipped_lines_are_reported_by_reason(tmp_path):
    path = tmp_path / "list.txt"
    path.write_text("! title\n||ads.example^\n||a.example^$3p\n||b.example^$3p\nnot a rule\n")
    assert run_netappmine("lists", "add", path, "--name", "mine", "--kind", "tracker").stderr.splitlines() == [
        "Added mine: 1 name; skipped 3 lines:",
        "  2 lines only for use within another site's page ($third-party)",
        "  1 line in no known format, such as 'not a rule'",
    ]
    assert [row["skipped"] for row in read_json_rows("lists", "list")] == [{"third_party": 2, "unrecognized": 1}]


@pytest.fixture
def list_server(monkeypatch):
    """Yield a local server's URL, and a stack of its responses: (status, Content-Length, body)."""
    monkeypatch.setenv("no_proxy", "*")
    responses = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, content_length, body = responses.pop()
            self.send_response(status)
            if content_length:
                self.send_header("Content-Length", content_length)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/list", responses
        server.shutdown()


@pytest.mark.parametrize(
    "response",
    [
        (500, 0, b""),
        (200, 999, b"a.example\nb.example\nc.example"),
        (200, 0, b"a.example"),
        (200, 0, b"<html>"),
        (200, 20, b"Rate limit exceeded\n"),
        (200, 0, b""),
    ],
    ids=["error", "truncated", "truncated with no length", "captive portal", "error text", "no body"],
)
def test_failed_download_keeps_the_stored_list(list_server, response):
    url, responses = list_server
    responses += [response, (200, 0, b"a.example\nb.example\nc.example\nd.example")]
    assert run_netappmine("lists", "add", url, "--name", "mine", "--kind", "threat").returncode == 0
    result = run_netappmine("lists", "update")
    assert result.returncode == 1 and "mine stays as it was" in result.stderr and is_listed("d.example")


@pytest.mark.parametrize(
    ("content_length", "body", "expected_count"),
    [
        (8, b"45.9.1.1", 1),
        (0, b"45.9.1.1\n", 1),
        (33, b"# Botnet servers\r\n# END 0 entries", 0),
        ("0", b"", 0),
    ],
    ids=["one entry", "one entry with no length", "only comments", "empty"],
)
def test_threat_feed_update_may_have_fewer_entries(list_server, content_length, body, expected_count):
    url, responses = list_server
    responses += [(200, content_length, body), (200, 0, b"45.9.2.1\n45.9.3.1\n45.9.4.1\n45.9.5.1\n")]
    info = blocklist_downloads.download_list(ListInfo("feed", "threat", url), 1)
    assert blocklist_downloads.download_list(info, 2).network_count == expected_count
    assert not is_listed(None, "45.9.2.1")
    assert is_listed(None, "45.9.1.1") == bool(expected_count)


def test_connections_and_the_report_are_marked_until_the_list_is_removed(tmp_path):
    add_list(tmp_path, b"ads.example")
    (capture := tmp_path / "a.pcapng").write_bytes(
        synthesize_capture([PlannedConnection(MAILER, START_SECONDS, REMOTE_IP, "t.ads.example")])
    )
    assert [row["lists"] for row in read_json_rows("connections", capture)] == [["mine"]]
    run_netappmine("report", capture, "-o", tmp_path / "report.html")
    assert "tracker: mine" in (tmp_path / "report.html").read_text()
    run_netappmine("lists", "remove", "mine")
    assert [row["lists"] for row in read_json_rows("connections", capture)] == [[]]


def test_cname_target_matches_like_the_host(tmp_path):
    add_list(tmp_path, b"ads.example")
    matcher = ListMatcher(get_lists_directory())
    assert matcher.get_matching_lists("metrics.news.example", None, ("edge.cdn.example", "x.ads.example"))
    assert not matcher.get_matching_lists("metrics.news.example", None, ("edge.cdn.example",))
