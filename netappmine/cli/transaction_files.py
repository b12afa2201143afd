"""Read transaction files for `itemsets` and `rules`: FIMI, basket CSV and long-format CSV."""

import csv
import io
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, dropwhile, islice
from operator import not_
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from capture.files.compression import open_decompressed
from netappmine.cli.options import STANDARD_STREAM_PATH
from netappmine.model.errors import UserError
from netappmine.presentation.formatting import format_list

CANDIDATE_SEPARATORS = ",;\t|"
WHITESPACE_SEPARATOR = " "
COMMENT_PREFIXES = ("# ", "#\t", "@CONVERTED", "@ITEM", "```")
EXCEL_SEPARATOR_PREFIX = "sep="
SAMPLE_LINE_COUNT = 200
"""The number of leading lines from which the separator and any heading are detected."""
MAX_LINE_LENGTH = 50_000_000
MAX_HEADING_LINES = 5
MAX_LISTED_COLUMNS = 12
STDIN_FILENO = 0
_GENERIC_COLUMN_NAME = re.compile(r"(item|product|article|column)[ _(]*(s\)?|\d*)", re.IGNORECASE)

type WarningCallback = Callable[[str], object]


def read_baskets(
    path: Path, separator: str | None, skip_count: int | None, on_warning: WarningCallback
) -> Iterator[Sequence[str]]:
    """Yield one transaction for each line. Empty lines and cells are ignored, as are the first `skip_count` lines.

    If `separator` is None it is detected. If `skip_count` is None, a file that seems to start with a heading is
    rejected, because the heading would be counted as a transaction.
    """
    with _open_lines(path, skip_count) as all_lines:
        lines = (line for line in all_lines if not line.startswith(COMMENT_PREFIXES))
        sample_lines = list(islice(dropwhile(str.isspace, lines), SAMPLE_LINE_COUNT))
        if not separator and sample_lines and sample_lines[0].lower().startswith(EXCEL_SEPARATOR_PREFIX):
            separator = sample_lines.pop(0)[len(EXCEL_SEPARATOR_PREFIX) :][:1]
        separator = separator or _detect_basket_separator(path, sample_lines)
        if skip_count is None:
            _reject_heading_by_layout(path, list(_split_baskets(sample_lines, separator, strict=False)))
        baskets: Iterator[list[str]] = filter(None, _split_baskets(chain(sample_lines, lines), separator))
        if separator != WHITESPACE_SEPARATOR:
            baskets = _check_for_similar_items(baskets, on_warning)
        if skip_count is None:
            baskets = _reject_heading_by_items(path, baskets)
        yield from baskets


def read_long_format(
    path: Path,
    key_columns: Sequence[str],
    item_column: str,
    separator: str | None,
    skip_count: int | None,
    on_warning: WarningCallback,
) -> Iterable[Iterable[str]]:
    """Read a CSV file with one item to a row. The rows with equal values in `key_columns` form one transaction."""
    required_columns = [name.strip().casefold() for name in (*key_columns, item_column)]
    items_by_key: defaultdict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    with _open_lines(path, skip_count) as lines:
        separator, header = _find_header(path, lines, required_columns, separator)
        *key_indexes, item_index = [header.index(name) for name in required_columns]
        max_index = max(*key_indexes, item_index)
        for row in _parse_csv_rows(lines, separator):
            if len(row) > len(header) and any(row[len(header) :]):
                raise UserError(f"{path}: the row {separator.join(row)[:80]!r} has more cells than the header")
            if not any(row) or (row[0].casefold() == header[0] and [cell.casefold() for cell in row] == header):
                continue  # an empty row, or a repetition of the header
            if len(row) <= max_index:
                row += [""] * len(header)
            if not row[item_index]:
                continue
            key = tuple([row[index] for index in key_indexes])
            if not any(key):  # spreadsheets save merged cells as empty ones
                raise UserError(f"{path}: the row {separator.join(row)[:80]!r} has no {format_list(key_columns)}")
            items_by_key[key][sys.intern(row[item_index])] = None
    for column_values in (*zip(*items_by_key, strict=True), chain.from_iterable(items_by_key.values())):
        _warn_about_similar_values(set(column_values), on_warning)
    return items_by_key.values()


def _split_baskets(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[list[str]]:
    if separator == WHITESPACE_SEPARATOR:
        return map(str.split, lines)
    return (list(filter(None, row)) for row in _parse_csv_rows(lines, separator, strict))


def _check_for_similar_items(baskets: Iterator[list[str]], on_warning: WarningCallback) -> Iterator[list[str]]:
    """Yield `baskets` unchanged, and then warn if two of their items are nearly equal."""
    items: set[str] = set()
    for basket in baskets:
        items.update(basket)
        yield basket
    _warn_about_similar_values(items, on_warning)


def _warn_about_similar_values(values: set[str], on_warning: WarningCallback) -> None:
    """Warn about the first two `values` that differ only in case, Unicode compatibility form or trailing dots."""
    values_by_folded_form: dict[str, str] = {}
    for value in sorted(values):
        folded_form = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
        earlier_value = values_by_folded_form.setdefault(folded_form, value)
        if earlier_value != value:
            on_warning(f"{earlier_value!r} and {value!r} are counted apart, as are any others that differ so little")
            return


def _reject_heading_by_items(path: Path, baskets: Iterator[list[str]]) -> Iterator[list[str]]:
    """Yield `baskets`. Raise `UserError` at the end if the first one shares no item with any other.

    That indicates a heading only if at least 95% of the sampled baskets do share an item with another.
    """
    sample = list(islice(baskets, SAMPLE_LINE_COUNT))
    yield from sample
    item_counts = Counter(item for basket in sample for item in set(basket))
    is_isolated = [all(item_counts[item] == 1 for item in basket) for basket in sample]
    heading_length = is_isolated.index(False) if False in is_isolated else len(sample)
    if (
        0 < heading_length <= MAX_HEADING_LINES
        and len(sample) - heading_length > 1
        and sum(is_isolated[heading_length:]) <= len(sample) // 20
    ):
        first_items = set(sample[0])
        for basket in baskets:
            yield basket
            if not first_items.isdisjoint(basket):
                break
        else:
            raise _build_heading_error(path, sample[0])
    yield from baskets


def _reject_heading_by_layout(path: Path, sample_rows: list[list[str]]) -> None:
    """Raise `UserError` if `sample_rows` start with a title, with column names, or with text above numeric rows."""
    non_empty_rows = list(filter(None, sample_rows))
    if (
        _has_title_block(sample_rows)
        or _has_generic_column_names(non_empty_rows)
        or (_has_numeric_body(non_empty_rows) and not _is_numeric(non_empty_rows[0]))
    ):
        raise _build_heading_error(path, non_empty_rows[0])


def _has_title_block(rows: list[list[str]]) -> bool:
    """Return whether a few short rows, whose cells never recur, precede the only gap between non-empty rows."""
    rows = list(dropwhile(not_, rows))
    title_length = next((index for index, row in enumerate(rows) if not row), 0)
    body = list(dropwhile(not_, rows[title_length:]))
    while body and not body[-1]:
        body.pop()
    body_items = set(chain.from_iterable(body))
    return (
        0 < title_length <= MAX_HEADING_LINES
        and len(body) > 1
        and all(body)
        and all(len(row) <= 2 and body_items.isdisjoint(row) for row in rows[:title_length])
    )


def _has_generic_column_names(rows: list[list[str]]) -> bool:
    """Return whether the first of the non-empty `rows`, but not the second, has cells such as `Item 1`."""
    return (
        len(rows) > 1
        and len(rows[0]) > 1
        and all(map(_GENERIC_COLUMN_NAME.fullmatch, rows[0]))
        and not any(map(_GENERIC_COLUMN_NAME.fullmatch, rows[1]))
    )


def _has_numeric_body(rows: list[list[str]]) -> bool:
    """Return whether the non-empty `rows` hold only numbers, after a heading of up to half of them."""
    return len(rows) > 2 and all(map(_is_numeric, rows[min(MAX_HEADING_LINES, len(rows) // 2) :]))


def _is_numeric(row: list[str]) -> bool:
    return all(item.isdecimal() for item in row)


def _build_heading_error(path: Path, first_row: list[str]) -> UserError:
    excerpt = " ".join(first_row)[:60]
    return UserError(
        f"{path} may start with a heading, {excerpt!r}; give the number of lines to skip, or 0, with --skip"
    )


def _find_header(
    path: Path, lines: Iterator[str], required_columns: list[str], separator: str | None
) -> tuple[str, list[str]]:
    """Consume `lines` up to the first that has all `required_columns`. Return its separator and case-folded cells."""
    closest_header: list[str] = []
    for line in islice(lines, SAMPLE_LINE_COUNT):
        for candidate in separator or CANDIDATE_SEPARATORS:
            header = [cell.casefold() for cell in next(_parse_csv_rows([line], candidate, strict=False), [])]
            if set(required_columns) <= set(header):
                if duplicates := [name for name in required_columns if header.count(name) > 1]:
                    raise UserError(f"{path} has two columns named {duplicates[0]!r}")
                return candidate, header
            closest_header = max(
                closest_header, header, key=lambda row: (len(set(required_columns) & set(row)), len(row))
            )
    missing_columns = [repr(name) for name in required_columns if name not in closest_header]
    hint = f"; it has {format_list(closest_header, MAX_LISTED_COLUMNS)}" if closest_header else ""
    raise UserError(f"{path} has no column {format_list(missing_columns)}{hint}")


def _detect_basket_separator(path: Path, sample_lines: list[str]) -> str:
    """Return the separator that occurs, outside quotes, in the most lines.

    If none occurs, a non-numeric `.csv` file has one item to a line, and any other file is split at whitespace.
    """
    unquoted_lines = ["".join(line.split('"')[::2]) for line in sample_lines]
    if _has_numeric_body(list(filter(None, map(str.split, unquoted_lines)))):
        return WHITESPACE_SEPARATOR  # separators in a heading above the numbers are ignored
    line_counts = Counter(
        {separator: sum(separator in line for line in unquoted_lines) for separator in CANDIDATE_SEPARATORS}
    )
    (best, best_count), (second_best, second_count) = line_counts.most_common(2)
    if best_count and best_count == second_count:
        raise UserError(f"{path} could be separated by {best!r} or by {second_best!r}; say which with --separator")
    if all(_is_numeric(line.split()) for line in unquoted_lines):
        return WHITESPACE_SEPARATOR
    if not best_count:
        return "," if ".csv" in path.name.lower() else WHITESPACE_SEPARATOR
    return best


def _parse_csv_rows(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[list[str]]:
    return (
        [cell.strip() if cell.isascii() else _normalize_cell(cell) for cell in row]
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    )


def _normalize_cell(cell: str) -> str:
    """Unify spellings that render identically: apply NFC, and replace no-break and zero-width spaces."""
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\u200b", "").strip()


@contextmanager
def _open_lines(path: Path, skip_count: int | None) -> Iterator[Iterator[str]]:
    """Yield the decompressed lines after the first `skip_count`. Any error within the block becomes a `UserError`."""
    encoding_message = f"{path} is not UTF-8 text; save it with that encoding"

    def read_lines(text_file: TextIO) -> Iterator[str]:
        while line := text_file.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                raise UserError(f"{path} has a line of over {MAX_LINE_LENGTH:,} characters")
            if "\0" in line:
                raise UserError(encoding_message)
            yield line

    try:
        with ExitStack() as stack:
            file = stack.enter_context(open(STDIN_FILENO if path == STANDARD_STREAM_PATH else path, "rb"))  # noqa: PTH123
            binary_stream = cast(BinaryIO, open_decompressed(file))
            text_file = stack.enter_context(io.TextIOWrapper(binary_stream, "utf-8-sig", newline=""))
            yield islice(read_lines(text_file), skip_count, None)
    except UnicodeDecodeError as error:
        raise UserError(encoding_message) from error
    except UserError:
        raise
    except Exception as error:  # each decompressor raises its own exception class
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
