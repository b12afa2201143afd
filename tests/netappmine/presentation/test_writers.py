"""JSON Lines and CSV output."""

import io
import json

from netappmine.concepts.time_units import SECOND
from netappmine.model.items import Item
from netappmine.presentation.writers import LINES_PER_WRITE, MAX_CACHED_ENCODINGS, write_csv_records, write_rows


def encode_rows(output_format, fields, rows):
    file = io.StringIO()
    write_rows(file, output_format, fields, rows)
    return file.getvalue()


def test_write_rows_csv_orders_columns_escapes_formulas_and_encodes_lists_as_json():
    row = {"hosts": ["a.example"], "app": "=1+1", "open": True, "pid": None}
    text = encode_rows("csv", ["app", "pid", "open", "hosts"], [row])
    assert text == 'app,pid,open,hosts\n\'=1+1,,true,"[""a.example""]"\n'


def test_write_csv_records_escapes_every_item_when_the_cache_overflows():
    items = [Item("=app", "domain", f"{index}.example") for index in range(MAX_CACHED_ENCODINGS + 1)]
    service_item = Item("\x1b", "service", "203.0.113.9", "tcp", 443, "out")
    write_csv_records(file := io.StringIO(), [(10 * SECOND, items), (20 * SECOND, [items[0], service_item])])
    assert file.getvalue().splitlines() == [
        "start,app,kind,domain,ip,proto,port,direction",
        *(f"10,'=app,domain,{item.destination},,,," for item in items),
        "20,'=app,domain,0.example,,,,",
        "20,\\x1b,service,,203.0.113.9,tcp,443,out",
    ]


def test_write_rows_json_over_several_batches_gives_one_ascii_line_for_each_row():
    rows = [{"app": f"é\x9b{index}"} for index in range(LINES_PER_WRITE + 1)]
    text = encode_rows("json", ["app"], rows)
    assert text.isascii()
    assert [json.loads(line) for line in text.splitlines()] == rows
