"""Group similar itemsets under one representative (King 2006, chapter 7), by their Jaccard similarity."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

type CountedItemset[T] = tuple[tuple[T, ...], int]

ROUNDING_TOLERANCE = 1e-9


def group[T: Hashable](itemsets: Iterable[CountedItemset[T]], similarity: float = 0.6) -> list[list[CountedItemset[T]]]:
    """Return groups of `itemsets`. A group's first member, its representative, is its longest and then most frequent.

    Each itemset joins the earliest group with whose representative it has a Jaccard similarity of at least
    `similarity`, or else starts a group.
    """
    if not 0 < similarity <= 1:
        raise ValueError(f"similarity must be above 0 and at most 1, not {similarity}")
    entries = [(frozenset(itemset[0]), itemset) for itemset in itemsets]
    entries.sort(key=lambda entry: (-len(entry[0]), -entry[1][1]))
    frequencies = Counter(item for items, _ in entries for item in items)
    rarity_ranks = {item: rank for rank, (item, _) in enumerate(reversed(frequencies.most_common()))}
    groups: list[list[CountedItemset[T]]] = []
    representatives: list[frozenset[T]] = []
    group_indexes_by_item: defaultdict[T, list[int]] = defaultdict(list)
    for items, itemset in entries:
        # Prefix filtering: two sets that reach `similarity` share one of the `prefix_length` rarest items of each.
        prefix_length = len(items) - int(similarity * len(items) - ROUNDING_TOLERANCE)
        prefix = sorted(items, key=rarity_ranks.__getitem__)[:prefix_length]
        for index in sorted({index for item in prefix for index in group_indexes_by_item[item]}):
            if len(items & representatives[index]) / len(items | representatives[index]) >= similarity:
                groups[index].append(itemset)
                break
        else:
            for item in prefix:
                group_indexes_by_item[item].append(len(groups))
            groups.append([itemset])
            representatives.append(items)
    return groups
