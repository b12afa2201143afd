"""Mine a random table that has too many frequent itemsets. Fail unless the miner raises `LimitError`.

Usage: dense_table.py ROW_COUNT COLUMN_COUNT
"""

import contextlib
import random
import sys

from netappmine.mining import LimitError, mine


def main(row_count: int, column_count: int) -> None:
    rng = random.Random(1)
    rows = [[(column, rng.random() < 0.1) for column in range(column_count)] for _ in range(row_count)]
    with contextlib.suppress(LimitError):
        mine(rows, min_support=0.2)
        sys.exit(f"mine() did not raise LimitError for {row_count:,} rows and {column_count} columns")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
