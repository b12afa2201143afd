"""The commands that mine itemsets and association rules from any transaction file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from netappmine import mining
from netappmine.cli import options
from netappmine.cli.association_output import RULE_FIELDS, build_rule_row, confidence_option
from netappmine.cli.output import print_message, write_rows, write_table
from netappmine.cli.transaction_files import read_baskets, read_long_format
from netappmine.model.errors import UserError
from netappmine.presentation.formatting import format_count

POSITIVE_INT = click.IntRange(1)
DEFAULT_MIN_SUPPORT = Fraction(1, 10)
DEFAULT_SELECT_MIN_COUNT = 3
SEPARATOR_ALIASES = {"tab": "\t", "\\t": "\t", "space": " "}
SELECT_INCOMPATIBLE_PARAMETERS = frozenset(
    ["min_support", "target", "top", "min_length", "max_length", "containing", "excluding", "algorithm"]
)

# The options that are not parameters of a command or of `_open_transactions` are passed to the miner by keyword.
transaction_options = options.combine_decorators(
    click.argument("path", metavar="FILE", type=options.PATH_TYPE),
    click.option(
        "--group-by",
        metavar="COLUMNS",
        help="For one item to a row: the comma-separated columns that identify a transaction.",
    ),
    click.option("--item", "item_column", metavar="COLUMN", help="With --group-by: the column of the item."),
    click.option(
        "--separator",
        metavar="CHARACTER",
        help="Between cells: a character, 'tab' or 'space'. By default it is detected.",
    ),
    options.build_parsed_option(
        "--support",
        "min_support",
        parse=options.parse_fraction,
        metavar="SHARE",
        help="The minimum share of transactions.  [default: 10%]",
    ),
    click.option("--skip", "skip_count", type=click.IntRange(0), metavar="LINES", help="Skip this many leading lines."),
    click.option("--count", "min_count", type=POSITIVE_INT, help="The minimum number of transactions, instead."),
    click.option("--max-length", type=POSITIVE_INT, help="The maximum number of items."),
    click.option(
        "--without",
        "excluding",
        metavar="ITEM",
        multiple=True,
        help="Leave these out; * and ? are wildcards. Repeatable.",
    ),
    click.option(
        "--algorithm",
        metavar="NAME",
        default="auto",
        help="fp-tail, fp-growth, fri, apriori, tree-projection, pattern-decomposition or pincer-search.",
    ),
    click.option(
        "--limit", type=POSITIVE_INT, default=10_000_000, show_default=True, help="Fail beyond this many results."
    ),
    options.format_options,
)


@click.command("itemsets")
@transaction_options
@click.option("--target", type=click.Choice(["frequent", "closed", "maximal"]), default="frequent", show_default=True)
@click.option("--top", type=POSITIVE_INT, help="Only this many, the most frequent.")
@click.option("--min-length", type=POSITIVE_INT, default=1, help="The minimum number of items.")
@click.option("--with", "containing", metavar="ITEM", multiple=True, help="Only those with a match. Repeatable.")
@options.build_parsed_option(
    "--similar",
    "min_similarity",
    parse=options.parse_fraction,
    metavar="SHARE",
    help="List one itemset for each group that shares this much of its items.",
)
@click.option("--select", is_flag=True, help="Only the few that explain the transactions. Takes --count, or 3.")
def list_itemsets(output_format: str | None, min_similarity: Fraction | None, select: bool, **arguments: Any) -> None:
    """List the frequent itemsets of a FIMI or CSV file, the most frequent first."""
    if select:
        _reject_options_incompatible_with_select()
    needs_threshold = not select and (not arguments["top"] or arguments["target"] == "maximal")
    with _open_transactions(needs_threshold, **arguments) as (transactions, miner_arguments):
        if select:
            itemsets = mining.select(transactions, min_count=miner_arguments["min_count"] or DEFAULT_SELECT_MIN_COUNT)
        else:
            itemsets = mining.mine(transactions, **miner_arguments)
    transaction_count = itemsets.total
    representatives: list[tuple[tuple[str, ...], int, int]]
    if min_similarity:
        representatives = [(*group[0], len(group) - 1) for group in mining.group(itemsets, float(min_similarity))]
    else:
        representatives = [(*itemset, 0) for itemset in itemsets]
    sort_keys = sorted(
        (-count, len(items), sorted(items), similar_count) for items, count, similar_count in representatives
    )
    results = ((items, -negated_count, similar_count) for negated_count, _, items, similar_count in sort_keys)
    print_message(f"{format_count(len(sort_keys), 'itemset')} in {format_count(transaction_count, 'transaction')}")
    if output_format:
        fields = ["items", "count", "support", *(["similar"] if min_similarity else [])]
        rows = (
            dict(zip(fields, (items, count, count / transaction_count, similar_count), strict=False))
            for items, count, similar_count in results
        )
        write_rows(output_format, fields, rows)
    elif sort_keys:
        table_rows = (
            (
                f"{count:,}",
                f"{count / transaction_count:.2%}",
                ", ".join(items) + (f"  (and {similar_count:,} similar)" if similar_count else ""),
            )
            for items, count, similar_count in results
        )
        write_table(("Count>", "Support>", "Items"), table_rows)


@click.command("rules")
@transaction_options
@confidence_option
@click.option("--if", "antecedent", metavar="ITEM", multiple=True, help="The left side must have a match. Repeatable.")
@click.option(
    "--then", "consequent", metavar="ITEM", multiple=True, help="The right side must have a match. Repeatable."
)
@click.option("--max-consequent", type=POSITIVE_INT, help="The maximum number of items on the right side.")
def list_association_rules(output_format: str | None, **arguments: Any) -> None:
    """List the association rules of a FIMI or CSV file, by descending confidence."""
    with _open_transactions(needs_threshold=True, **arguments) as (transactions, miner_arguments):
        rules = mining.rules(transactions, **miner_arguments)
    sort_keys = sorted(
        (-rule.confidence, -rule.count, sorted(rule.antecedent), sorted(rule.consequent), rule) for rule in rules
    )
    results = ((antecedent, consequent, rule) for _, _, antecedent, consequent, rule in sort_keys)
    print_message(format_count(len(sort_keys), "rule"))
    if output_format:
        write_rows(output_format, RULE_FIELDS, (build_rule_row(*result) for result in results))
    elif sort_keys:
        table_rows = (
            (
                f"{rule.confidence:.1%}",
                f"{rule.count:,}",
                f"{rule.lift:.2f}",
                f"{', '.join(antecedent)} => {', '.join(consequent)}",
            )
            for antecedent, consequent, rule in results
        )
        write_table(("Confidence>", "Count>", "Lift>", "Rule"), table_rows)


def _reject_options_incompatible_with_select() -> None:
    context = click.get_current_context()
    for parameter in context.command.params:
        name = parameter.name
        if name in SELECT_INCOMPATIBLE_PARAMETERS and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--select does not take {parameter.opts[0]}")


@contextmanager
def _open_transactions(
    needs_threshold: bool,
    path: Path,
    group_by: str | None,
    item_column: str | None,
    separator: str | None,
    skip_count: int | None,
    min_support: Fraction | None,
    min_count: int | None,
    **miner_arguments: Any,
) -> Iterator[tuple[Iterable[Iterable[str]], dict[str, Any]]]:
    """Validate the options, and yield the file's transactions with the keyword arguments for the miner.

    With `needs_threshold`, the default support applies if no threshold is given. Mining errors become `UserError`.
    """
    if separator is not None:
        separator = SEPARATOR_ALIASES.get(separator, separator)
    if bool(group_by) != bool(item_column):
        raise click.UsageError("--group-by and --item go together")
    if min_support and min_count:
        raise click.UsageError("give --support or --count, not both")
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise click.UsageError("--separator must be one character, 'tab' or 'space'")
    if needs_threshold and not (min_support or min_count):
        min_support = DEFAULT_MIN_SUPPORT
        print_message("With a support of 10%; --support or --count changes it.")
    transactions: Iterable[Iterable[str]]
    try:
        if group_by and item_column:
            transactions = read_long_format(
                path, group_by.split(","), item_column, separator, skip_count, _print_warning
            )
        else:
            transactions = read_baskets(path, separator, skip_count, _print_warning)
        yield transactions, miner_arguments | {"min_support": min_support, "min_count": min_count}
    except (ValueError, mining.LimitError) as error:
        raise UserError(str(error)) from error


def _print_warning(warning: str) -> None:
    print_message(f"Warning: {warning}")


COMMANDS = (list_itemsets, list_association_rules)
