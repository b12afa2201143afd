"""Compare the miners with pyfim, and test the claims of the papers that describe the algorithms.

Usage: uv run --with pyfim python -m benchmarks.mining
"""

import random
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import fim

from benchmarks.support.measurement import Row, measure_call_seconds, measure_command, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, SCRIPTS_DIRECTORY, ensure_input_file
from netappmine.mining import estimate_size, mine, quest, rules, support_space, tree_size
from netappmine.mining.itemsets import Target

Transactions = list[list[int]]

PYFIM_TARGET_CODES: dict[Target, str] = {"frequent": "s", "closed": "c", "maximal": "m"}
ANSWERS_PER_QUESTION = 4
RESPONDENT_TYPE_COUNT = 30
MAX_CLICK_STREAM_LENGTH = 400


class Dataset(NamedTuple):
    title: str
    generate_transactions: Callable[[], Transactions]
    min_support: float


class ClaimResult(NamedTuple):
    claim: str
    measurement: str
    holds: bool


def generate_baskets(
    transaction_count: int, mean_length: int, mean_pattern_length: int, **options: int
) -> Transactions:
    """Return IBM Quest market baskets. `options` go to `quest`.

    In a name such as T10I4D100K, T is `mean_length`, I is `mean_pattern_length` and D is `transaction_count`.
    """
    return list(quest(transaction_count, mean_length, mean_pattern_length, **options))


def generate_survey_forms(transaction_count: int, question_count: int, noise: float) -> Transactions:
    """Return dense transactions, like census data, with one item for each question.

    A form copies the answers of a random respondent type. The probability that an answer is random instead rises from
    0 for the first question to `noise` for the last.
    """
    rng = random.Random(question_count)

    def draw_typical_answer(question_index: int) -> int:
        is_nonzero = rng.random() < 0.6 * question_index / question_count
        nonzero_answer = rng.randrange(1, ANSWERS_PER_QUESTION)
        return nonzero_answer if is_nonzero else 0

    def draw_item(question_index: int, typical_answer: int) -> int:
        is_random = rng.random() < noise * question_index / question_count
        answer = rng.randrange(ANSWERS_PER_QUESTION) if is_random else typical_answer
        return ANSWERS_PER_QUESTION * question_index + answer

    respondent_types = [list(map(draw_typical_answer, range(question_count))) for _ in range(RESPONDENT_TYPE_COUNT)]
    return [
        [draw_item(index, answer) for index, answer in enumerate(rng.choice(respondent_types))]
        for _ in range(transaction_count)
    ]


def generate_click_streams(transaction_count: int, page_count: int) -> Transactions:
    """Return sparse transactions. Item frequencies follow Zipf's law, and lengths a Pareto distribution."""
    rng = random.Random(page_count)
    cumulative_weights = list(accumulate(1 / rank for rank in range(1, page_count + 1)))
    lengths = (min(MAX_CLICK_STREAM_LENGTH, int(2 * rng.paretovariate(1.2))) for _ in range(transaction_count))
    return [list(set(rng.choices(range(page_count), cum_weights=cumulative_weights, k=length))) for length in lengths]


DATASETS = (
    Dataset("Small: 1,000 baskets", lambda: generate_baskets(1000, 10, 4, items=200, patterns=100), 0.004),
    Dataset("Quest T10I4D100K", lambda: generate_baskets(100_000, 10, 4), 0.0002),
    Dataset("Quest T40I10D100K", lambda: generate_baskets(100_000, 40, 10), 0.008),
    Dataset("500,000 click streams", lambda: generate_click_streams(500_000, page_count=40_000), 0.003),
    Dataset("60,000 near-identical forms", lambda: generate_survey_forms(60_000, question_count=42, noise=0.1), 0.4),
    Dataset("200,000 noisy forms", lambda: generate_survey_forms(200_000, question_count=34, noise=0.7), 0.2),
)


def compare_with_pyfim() -> Iterator[Row]:
    speedups = []
    for dataset in DATASETS:
        transactions = dataset.generate_transactions()
        min_count = round(dataset.min_support * len(transactions))
        cells = []
        for target, target_code in PYFIM_TARGET_CODES.items():
            seconds = measure_call_seconds(partial(mine, transactions, min_count=min_count, target=target), run_count=2)
            # pyfim reads a negative support as an absolute count.
            pyfim_seconds = min(
                measure_call_seconds(partial(pyfim_miner, transactions, target_code, -min_count), run_count=2)
                for pyfim_miner in (fim.eclat, fim.fpgrowth)
            )
            speedups.append(pyfim_seconds / seconds)
            cells.append(f"{seconds:.3f} s, {speedups[-1]:.1f}x")
        yield dataset.title, f"{len(mine(transactions, min_count=min_count)):,}", *cells
    yield f"Geometric mean: {statistics.geometric_mean(speedups):.1f}x", "", "", "", ""


def measure_file_mining() -> Iterator[Row]:
    def write_transactions(path: Path) -> None:
        lines = (" ".join(map(str, transaction)) + "\n" for transaction in generate_baskets(100_000, 40, 10))
        path.write_text("".join(lines))

    path = ensure_input_file("t40.dat", write_transactions)
    itemsets_command = (NETAPPMINE_EXECUTABLE, "itemsets", path, "--support", "1%")
    for title, command in (
        ("netappmine itemsets", itemsets_command),
        ("with fp-tail", (*itemsets_command, "--algorithm", "fp-tail")),
        ("pyfim's fpgrowth", (sys.executable, SCRIPTS_DIRECTORY / "pyfim_fpgrowth.py", path, 1)),
    ):
        cost = measure_command(*command, run_count=2)
        yield title, f"{cost.seconds:.1f} s", f"{cost.peak_megabytes:.0f} MB"


def measure_algorithm(algorithm: str, transactions: Transactions, min_support: float, run_count: int = 2) -> float:
    """Return the seconds that `algorithm` takes to mine the frequent itemsets."""
    return measure_call_seconds(partial(mine, transactions, min_support=min_support, algorithm=algorithm), run_count)


def check_fp_tail_claim() -> ClaimResult:
    transactions = generate_baskets(100_000, 40, 10)
    size_ratio = tree_size(transactions, 0.01, "fp-tail") / tree_size(transactions, 0.01, "fp-growth")
    fp_tail_seconds = measure_algorithm("fp-tail", transactions, 0.01)
    fp_growth_seconds = measure_algorithm("fp-growth", transactions, 0.01)
    return ClaimResult(
        claim="FP-Tail takes about a tenth of FP-Growth's memory, at no cost in time",
        measurement=(
            f"{size_ratio:.0%}, in {fp_tail_seconds:.1f} s against {fp_growth_seconds:.1f} s (T40I10D100K at 1%)"
        ),
        holds=size_ratio < 0.125 and fp_tail_seconds < 1.05 * fp_growth_seconds,
    )


def check_fri_claim() -> ClaimResult:
    def measure_speedup(transactions: Transactions, min_support: float) -> float:
        fri_seconds = measure_algorithm("fri", transactions, min_support)
        return measure_algorithm("fp-growth", transactions, min_support) / fri_seconds

    form_speedup = measure_speedup(generate_survey_forms(20_000, question_count=34, noise=0.7), 0.2)
    basket_speedup = measure_speedup(generate_baskets(100_000, 20, 7, items=20_000, patterns=100), 0.005)
    return ClaimResult(
        claim="On dense data Fri is 2 to 5 times as fast as FP-Growth",
        measurement=f"{form_speedup:.1f} times on dense forms, {basket_speedup:.1f} on T20I7D100K with 100 patterns",
        holds=min(form_speedup, basket_speedup) >= 2,
    )


def check_pattern_decomposition_claim() -> ClaimResult:
    transactions = generate_baskets(20_000, 10, 4)
    seconds = measure_algorithm("pattern-decomposition", transactions, 0.0025, run_count=1)
    apriori_seconds = measure_algorithm("apriori", transactions, 0.0025, run_count=1)
    return ClaimResult(
        claim="Pattern Decomposition is faster than Apriori",
        measurement=f"{seconds:.1f} s against {apriori_seconds:.1f} s (T10I4D20K at 0.25%, both in plain Python)",
        holds=seconds < apriori_seconds,
    )


def check_support_space_claim() -> ClaimResult:
    """Compare the relative errors of `support_space`'s formula and `estimate_size`'s sampling, at lower supports."""
    formula_errors = []
    sampling_errors = []
    for transactions, reference_support in (
        (generate_baskets(100_000, 40, 10), 0.1),
        (generate_click_streams(200_000, page_count=40_000), 0.05),
        (generate_survey_forms(100_000, question_count=34, noise=0.7), 0.3),
    ):
        unpruned_size = tree_size(transactions, 1e-9)
        reference_size = tree_size(transactions, reference_support)
        for support in (reference_support / 2, reference_support / 5, reference_support / 10):
            actual_size = tree_size(transactions, support)
            predicted_size = support_space(unpruned_size, reference_size, reference_support, support)
            formula_errors.append(abs(predicted_size / actual_size - 1))
            sampling_errors.append(abs(estimate_size(transactions, support) / actual_size - 1))
    return ClaimResult(
        claim="Space falls exponentially with support, closely enough to estimate from",
        measurement=(
            f"Median error {statistics.median(formula_errors):.0%}, maximum {max(formula_errors):.0%}. "
            f"`estimate_size`: {statistics.median(sampling_errors):.0%} and {max(sampling_errors):.0%}"
        ),
        holds=max(formula_errors) < 0.25,
    )


def check_constrained_rules_claim() -> ClaimResult:
    rng = random.Random(1)
    transactions = [
        [f"episode:{rng.randrange(11)}", *map(str, basket), "slow" if basket[0] < 5 else "fast"]
        for basket in generate_baskets(44_000, 8, 3, items=100, patterns=50)
    ]
    seconds = measure_call_seconds(
        partial(rules, transactions, min_support=0.005, min_confidence=0.6, antecedent="episode:*", consequent="slow")
    )
    rate = len(transactions) / seconds
    return ClaimResult(
        claim="Constrained rules run at 16,500 transactions per second",
        measurement=f"{round(rate, -3):,.0f} per second, on generated records of 10 items and without parsing a log",
        holds=rate > 16_500,
    )


def check_claims() -> Iterator[Row]:
    for check_claim in (
        check_fp_tail_claim,
        check_fri_claim,
        check_pattern_decomposition_claim,
        check_support_space_claim,
        check_constrained_rules_claim,
    ):
        result = check_claim()
        yield result.claim, result.measurement, "Holds" if result.holds else "Does not hold"


def main() -> None:
    print_table(
        "Time, and speed relative to the faster of pyfim's eclat and fpgrowth",
        ("Data", "Frequent itemsets", "Frequent", "Closed", "Maximal"),
        compare_with_pyfim(),
    )
    print_table("Mining a file: T40I10D100K at 1%", ("Program", "Time", "Peak memory"), measure_file_mining())
    print_table("The papers' claims", ("Claim", "Measured", "Result"), check_claims())


if __name__ == "__main__":
    main()
