"""Convert the shipped TOML files to one JSON index for each section, which loads several times faster.

setup.py runs this file without the project's dependencies, so it imports only the standard library. For a checkout,
run `python -m netappmine.catalog.build_index`.
"""

import json
import tomllib
import zlib
from pathlib import Path


def write_indexes(data_directory: Path) -> None:
    """Write `SECTION.json` beside each section's directory. It maps a file name to that file's CRC-32 and content."""
    for section_directory in filter(Path.is_dir, data_directory.iterdir()):
        contents = {path.name: path.read_bytes() for path in sorted(section_directory.glob("*.toml"))}
        index = {name: (zlib.crc32(content), tomllib.loads(content.decode())) for name, content in contents.items()}
        section_directory.with_suffix(".json").write_text(json.dumps(index, separators=(",", ":")), "utf-8")


if __name__ == "__main__":
    write_indexes(Path(__file__).with_name("data"))
