"""A lower bound on the number of frequent itemsets, which rejects dense data without enumerating them.

Consider the C(i, k) itemsets that consist of item i and k items with lower ids. A transaction that has item i at index
p contains C(p, k) of them, so one pass gives the sum of their supports. An infrequent itemset adds less than
`min_count` to that sum, and a frequent one at most the support of item i. So a large sum implies many frequent
itemsets: this is the reverse Markov inequality.
"""

from math import comb

from netappmine.mining.encoding import EncodedDataset
from netappmine.mining.parameters import MiningParameters

MAX_ITEM_COUNT = 64
"""Only this many of the most frequent items are considered, because the time is cubic in their number."""


def compute_min_frequent_count(dataset: EncodedDataset, parameters: MiningParameters) -> int:
    """Return a number that the frequent itemsets of the allowed lengths reach or exceed. Ignores required groups."""
    dataset.sort_items()
    item_count = min(len(dataset.labels), MAX_ITEM_COUNT)
    max_infrequent_support = parameters.min_count - 1
    frequent_count = 0
    for item, weights_by_index in enumerate(dataset.transactions.count_item_indexes(item_count)):
        max_surplus = sum(weights_by_index) - max_infrequent_support
        for other_count in range(max(0, parameters.min_length - 1), min(item + 1, parameters.max_length)):
            support_sum = sum(weight * comb(index, other_count) for index, weight in enumerate(weights_by_index))
            surplus = support_sum - comb(item, other_count) * max_infrequent_support
            if surplus <= 0:  # the mean support only falls with the length
                break
            frequent_count += surplus // max_surplus
    return frequent_count
