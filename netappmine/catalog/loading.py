"""Read the catalog's shipped files and the user's, and invalidate caches when the user's change.

Each section is a directory of TOML files, both in the package and in the user's configuration directory. An invalid
user file is skipped as a whole, and `get_catalog_errors` reports it.
"""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import msgspec
import platformdirs

from netappmine.catalog.errors import CatalogError, KeyPath, find_key_line, locate_syntax_error, parse_validation_error

Section = Literal["destinations", "programs"]
type Validator[Document] = Callable[[Document], Iterable[tuple[KeyPath, str]]]
"""Yields the key path and the message of each error that the document's type cannot express."""

SHIPPED_DIRECTORY = Path(__file__).with_name("data")
MAX_FILE_BYTES = 5_000_000

_INDEX_DECODER = msgspec.json.Decoder(dict[str, tuple[int, msgspec.Raw]])


class CatalogFile[Document](NamedTuple):
    path: Path
    is_shipped: bool
    document: Document


class EntryOrigin(NamedTuple):
    path: Path
    source: str | None
    """The `source` of the entry's group."""


class _CachedFunction(Protocol):
    def cache_clear(self) -> None: ...


type _FileSignatures = dict[Path, tuple[int, int, int] | None]

_cached_functions: list[_CachedFunction] = []
_signatures_by_section: dict[Section, _FileSignatures] = {}
_errors_by_section: dict[Section, list[CatalogError]] = {}


def get_user_directory() -> Path:
    return platformdirs.user_config_path("netappmine", appauthor=False) / "catalog"


def read_catalog_files[Document](
    section: Section, document_type: type[Document], validate: Validator[Document] = lambda _: ()
) -> Iterator[CatalogFile[Document]]:
    """Yield the shipped files of `section`, and then the user's valid ones, each in order of name.

    Later files override earlier ones. For speed, `validate` runs only on the user's; a test runs it on the others.
    """
    yield from read_shipped_files(SHIPPED_DIRECTORY / section, document_type)
    signatures = _read_user_file_signatures(section)
    errors = []
    for path in signatures:
        try:
            yield CatalogFile(path, False, read_validated_document(path, document_type, validate))
        except CatalogError as error:
            errors.append(CatalogError(*error.args))  # a copy, because the traceback references the document
    _signatures_by_section[section] = signatures
    _errors_by_section[section] = errors


def read_shipped_files[Document](directory: Path, document_type: type[Document]) -> Iterator[CatalogFile[Document]]:
    """Yield the files in `directory`. Each comes from the index of `build_index`, unless it has changed since."""
    index: dict[str, tuple[int, msgspec.Raw]] = {}
    with suppress(OSError, msgspec.DecodeError):
        index = _INDEX_DECODER.decode(directory.with_suffix(".json").read_bytes())
    for path in list_toml_files(directory):
        checksum, encoded_document = index.get(path.name, (None, b""))
        if checksum == zlib.crc32(path.read_bytes()):
            yield CatalogFile(path, True, msgspec.json.decode(encoded_document, type=document_type))
        else:
            yield CatalogFile(path, True, read_validated_document(path, document_type))


def read_validated_document[Document](
    path: Path, document_type: type[Document], validate: Validator[Document] = lambda _: ()
) -> Document:
    """Return the file's content as a `document_type`. Raise `CatalogError` for its first error."""
    import rtoml  # takes 0.6 MB, and is not needed if the index is current and the user has no files

    text = _read_text(path)
    try:
        document = msgspec.convert(rtoml.loads(text), document_type)
    except rtoml.TomlParsingError as error:
        raise CatalogError(path, *locate_syntax_error(error)) from None
    except msgspec.ValidationError as error:
        key_path, message = parse_validation_error(error)
        raise CatalogError(path, find_key_line(text, key_path), message) from None
    for key_path, message in validate(document):
        raise CatalogError(path, find_key_line(text, key_path), message)
    return document


def get_catalog_errors() -> list[CatalogError]:
    """Return the error of each user file that was skipped, in the sections that have been read. Thread-safe."""
    return [error for errors in _errors_by_section.copy().values() for error in errors]


def clear_on_reload[Function: _CachedFunction](function: Function) -> Function:
    """Decorate a `functools` cache whose results depend on the catalog."""
    _cached_functions.append(function)
    return function


def reload_if_changed() -> bool:
    """Clear the caches if a user file was added, changed or removed since it was read. Return whether one was."""
    signatures_by_section = _signatures_by_section.copy()
    if all(_read_user_file_signatures(section) == signatures for section, signatures in signatures_by_section.items()):
        return False
    _errors_by_section.clear()
    for section in signatures_by_section:
        _signatures_by_section[section] = _read_user_file_signatures(section)
    for function in _cached_functions:
        function.cache_clear()
    return True


def list_toml_files(directory: Path) -> list[Path]:
    """Return the TOML files in order of name. Hidden files, such as editors' lock files, are omitted."""
    with suppress(OSError):
        file_names = sorted(os.listdir(directory))  # noqa: PTH208
        return [directory / name for name in file_names if name.endswith(".toml") and not name.startswith(".")]
    return []


def _read_user_file_signatures(section: Section) -> _FileSignatures:
    signatures: _FileSignatures = dict.fromkeys(list_toml_files(get_user_directory() / section))
    for path in signatures:
        with suppress(OSError):
            status = path.stat()
            signatures[path] = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    return signatures


def _read_text(path: Path) -> str:
    try:
        if not path.is_file():  # reading a FIFO would block
            raise CatalogError(path, None, "not a readable regular file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CatalogError(path, None, f"the file is over {MAX_FILE_BYTES:,} bytes")
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise CatalogError(path, None, error.strerror or str(error)) from None
    except UnicodeDecodeError as error:
        raise CatalogError(path, error.object.count(b"\n", 0, error.start) + 1, "the text is not UTF-8") from None
