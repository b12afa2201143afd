"""Generate `owners.bin` from routing data. `owners.py` describes the file's layout.

Usage: run `npm pack @ip-location-db/asn`, unpack the archive, and run
`python -m netappmine.enrichment.build_owners DIRECTORY`.
"""

import csv
import re
import sys
from array import array
from itertools import accumulate
from pathlib import Path

from netappmine.enrichment.owners import OWNERS_HEADER, OWNERS_PATH

MAX_NAME_LENGTH = 60
_NO_OWNER_ID = 0
_NAME_OVERRIDES = {"Amazon.com": "Amazon"}
_LEGAL_FORM = re.compile(
    r"[ ,]+(inc|incorporated|llc|l\.l\.c|ltd|limited|corp|corporation|co|company|gmbh|ag|kg|b\.?v|n\.v"
    r"|s\.?a|s\.?a\.?s|s\.?r\.?l|s\.p\.a|ltda|pty|pte|pvt|plc|ab|oy|a/s|s\.r\.o|sp\. z o\.o|&)\.?$",
    re.IGNORECASE,
)


def normalize_owner_name(registered_name: str) -> str:
    """Return `registered_name` without its legal form: `Cloudflare, Inc.` gives `Cloudflare`."""
    name = registered_name.strip()
    while match := _LEGAL_FORM.search(name):
        name = name[: match.start()]
    return _NAME_OVERRIDES.get(name, name)[:MAX_NAME_LENGTH]


def read_ranges(csv_path: Path, dropped_bit_count: int, ids_by_name: dict[str, int]) -> tuple[list[int], list[int]]:
    """Return the start and the owner id of each range in `csv_path`, and add new owners to `ids_by_name`.

    Addresses lose their lowest `dropped_bit_count` bits. Adjacent ranges of one owner are merged, and each gap becomes
    a range without an owner.
    """
    starts = [0]
    owner_ids = [_NO_OWNER_ID]

    def add_range(start: int, owner_id: int) -> None:
        if owner_id != owner_ids[-1]:
            starts.append(start)
            owner_ids.append(owner_id)

    previous_end = 0
    with csv_path.open(encoding="utf-8", newline="") as file:
        for first_address, last_address, as_number, registered_name in csv.reader(file):
            start = int(first_address) >> dropped_bit_count
            end = (int(last_address) >> dropped_bit_count) + 1
            if end <= previous_end:
                continue
            if start > previous_end:
                add_range(previous_end, _NO_OWNER_ID)
            name = normalize_owner_name(registered_name) or f"AS{as_number}"
            add_range(max(start, previous_end), ids_by_name.setdefault(name, len(ids_by_name)))
            previous_end = end
    return [*starts, previous_end], [*owner_ids, _NO_OWNER_ID]


def main(data_directory: Path) -> None:
    ids_by_name = {"": _NO_OWNER_ID}
    ipv6_starts, ipv6_owner_ids = read_ranges(data_directory / "asn-ipv6-num.csv", 64, ids_by_name)
    ipv4_starts, ipv4_owner_ids = read_ranges(data_directory / "asn-ipv4-num.csv", 0, ids_by_name)
    names = [name.encode() for name in ids_by_name]
    name_ends = accumulate(map(len, names))
    parts = [
        OWNERS_HEADER.pack(len(ipv6_starts), len(ipv4_starts), len(names), 0),
        array("Q", ipv6_starts).tobytes(),
        array("I", [*ipv4_starts, *ipv6_owner_ids, *ipv4_owner_ids, *name_ends]).tobytes(),
        *names,
    ]
    OWNERS_PATH.write_bytes(b"".join(parts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
