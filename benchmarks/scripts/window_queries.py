"""Run the window's main queries for three periods, with the allocator settings of the query worker.

Usage: window_queries.py DATABASE
"""

import sys
from pathlib import Path

from netappmine.concepts.time_units import DAY
from netappmine.daemon.memory import set_mmap_threshold
from netappmine.engine.sources import open_source
from netappmine.model.search import ConnectionSearch
from netappmine.model.traffic import QueryScope


def main(database_path: Path) -> None:
    set_mmap_threshold()
    api = open_source([database_path]).api
    for scope in (QueryScope(), QueryScope(trailing_duration=DAY), QueryScope(trailing_duration=3 * DAY)):
        app = api.queries.read_summary(scope).roster[1].app  # Entry 0 stands for all applications.
        api.queries.read_profile(scope, app)
        api.queries.read_last_hour(app)
        api.patterns.mine_patterns(scope, app)
        api.queries.read_connections(scope, ConnectionSearch(sort_key="sent"), limit=5000)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
