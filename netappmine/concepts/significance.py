"""The probability that a count arises by chance."""

from math import comb

MAX_P_VALUE = 1e-4
"""The significance level: a property of a routine is reported only with a p-value of at most this."""


def compute_binomial_tail_bound(hit_count: int, trial_count: int, probability: float) -> float:
    """Return an upper bound on the probability of at least `hit_count` hits in `trial_count` trials."""
    return min(1.0, comb(trial_count, hit_count) * probability**hit_count)
