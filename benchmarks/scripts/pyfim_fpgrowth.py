"""Mine the frequent itemsets of a transaction file with pyfim's FP-Growth, and discard them.

Usage: pyfim_fpgrowth.py FILE MIN_SUPPORT_PERCENT
"""

import sys
from pathlib import Path

import fim


def main(path: Path, min_support_percent: float) -> None:
    with path.open() as file:
        transactions = [list(map(int, line.split())) for line in file]
    fim.fpgrowth(transactions, target="s", supp=min_support_percent)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
