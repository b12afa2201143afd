"""The API for tracker and threat lists."""

from collections.abc import Callable
from functools import partial

from netappmine.engine.blocklists import blocklist_downloads
from netappmine.engine.callbacks import TaskProgressCallback
from netappmine.engine.interface import BlocklistInterface
from netappmine.model.lists import ListInfo


class BlocklistApi(BlocklistInterface):
    def __init__(self, on_lists_changed: Callable[[], object], on_progress: TaskProgressCallback) -> None:
        self._on_progress = on_progress
        self._on_lists_changed = on_lists_changed

    def read_lists(self) -> list[ListInfo]:
        return blocklist_downloads.read_lists([])

    def download_list(self, info: ListInfo, now: int) -> ListInfo:
        new_info = blocklist_downloads.download_list(info, now, partial(self._on_progress, "Downloading"))
        self._on_lists_changed()
        return new_info

    def reload_lists(self) -> None:
        self._on_lists_changed()

    def remove_list(self, name: str) -> None:
        blocklist_downloads.remove_list(name)
        self._on_lists_changed()
