"""Read the databases that earlier releases wrote, and what those releases printed for them."""

import gzip
import json
from pathlib import Path

DATABASE_DIRECTORY = Path(__file__).with_name("databases")


def read_database_bytes(name):
    return gzip.decompress((DATABASE_DIRECTORY / f"{name}.db.gz").read_bytes())


def extract_database(name, output_directory):
    path = output_directory / f"{name}.db"
    path.write_bytes(read_database_bytes(name))
    return path


def read_recorded_output(name):
    """Return the JSON rows by command."""
    return json.loads(gzip.decompress((DATABASE_DIRECTORY / f"{name}.json.gz").read_bytes()))
