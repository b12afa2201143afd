"""Add, update and remove lists. A list is replaced only by one that arrived complete."""

import re
from pathlib import Path

from msgspec.structs import replace

from netappmine.engine.blocklists.list_source import ListSource, is_url
from netappmine.engine.callbacks import ProgressCallback, ignore_progress
from netappmine.enrichment.known_lists import REPLACED_SOURCES
from netappmine.enrichment.list_builder import build_list_file
from netappmine.enrichment.list_matcher import LIST_FILE_SUFFIX, ListMatcher
from netappmine.model.errors import UserError
from netappmine.model.lists import ListInfo
from netappmine.store.atomic_files import write_private_file
from netappmine.store.paths import get_lists_directory


def download_list(info: ListInfo, now: int, on_progress: ProgressCallback = ignore_progress) -> ListInfo:
    """Read `info.source` and store it, replacing any list of that name. Return `info` with its new counts."""
    if not re.fullmatch(r"\w[\w .-]{0,59}", info.name):
        raise UserError(f"{info.name!r} cannot name a list; use up to 60 letters, digits, spaces, dots and dashes")
    location = REPLACED_SOURCES.get(info.source, info.source)
    source = ListSource(location if is_url(location) else str(Path(location).absolute()), on_progress)
    new_info, parts = build_list_file(replace(info, source=source.location, updated_at=now), source.read_chunks())
    _check_is_list(new_info)
    if source.may_be_truncated and new_info.entry_count < info.entry_count // 2:
        raise UserError(
            f"{source.location} ended within a line, with {new_info.entry_count:,} entries instead of "
            f"{info.entry_count:,}, so the download seems truncated; to accept it, add the list again"
        )
    write_private_file(_get_list_path(info.name), *parts)
    return new_info


def remove_list(name: str) -> None:
    _get_list_path(read_lists([name])[0].name).unlink()


def read_lists(names: list[str]) -> list[ListInfo]:
    """Return the lists with `names`, or all lists if `names` is empty."""
    infos = {info.name: info for info in ListMatcher(get_lists_directory()).infos}
    if missing_names := [name for name in names if name not in infos]:
        raise UserError(f"there is no list {missing_names[0]!r}")
    return [infos[name] for name in names or infos]


def _check_is_list(info: ListInfo) -> None:
    """Reject an error message that was served in place of a list. A threat feed may well be empty."""
    if info.entry_count:
        return
    if info.first_unrecognized:
        raise UserError(f"{info.source} holds no domain or network; it has {info.first_unrecognized!r}")
    if info.kind != "threat" and not info.skipped_counts:
        raise UserError(f"{info.source} holds no domain or network")


def _get_list_path(name: str) -> Path:
    return get_lists_directory() / f"{name}{LIST_FILE_SUFFIX}"
