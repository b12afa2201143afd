"""Frequent itemsets and association rules over any hashable items.

>>> sorted((sorted(items), count) for items, count in mine(["ab", "abc", "c"], min_count=2, target="maximal"))
[(['a', 'b'], 2), (['c'], 2)]

The public arguments say `records` for the literature's *transactions*, `count` for an absolute support and `support`
for a relative one. Inside the algorithms, a `support` is always absolute.

`itemsets.mine` encodes the transactions (`encoding`), and gives a `MiningContext` to one of the algorithms in `growth`
or `levelwise`. `association`, `selection`, `grouping` and `tree_memory` build on that.
"""

from netappmine.mining.association import Rule, Rules, rules
from netappmine.mining.dataframes import Itemsets
from netappmine.mining.grouping import group
from netappmine.mining.itemsets import ALGORITHMS, count_for, mine
from netappmine.mining.parameters import LimitError
from netappmine.mining.quest import quest
from netappmine.mining.selection import select
from netappmine.mining.tree_memory import estimate_size, support_space, tree_size

__all__ = [
    "ALGORITHMS",
    "Itemsets",
    "LimitError",
    "Rule",
    "Rules",
    "count_for",
    "estimate_size",
    "group",
    "mine",
    "quest",
    "rules",
    "select",
    "support_space",
    "tree_size",
]
