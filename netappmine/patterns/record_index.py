# cython: wraparound=False, initializedcheck=False
"""The stored records of a period and their datasets, as integers that can be scanned quickly.

An item's id is three times the id of a contact that has it, plus its kind. Only the items that are shown
are converted to text.
"""

from collections.abc import Hashable, Iterable, Iterator

from netappmine.concepts import time_units
from netappmine.concepts.destinations import get_network_prefix
from netappmine.mining.arrays import IntArray
from netappmine.mining.events import allocate_integers
from netappmine.model.applications import ALL_APPS, UNKNOWN_APP, Actor
from netappmine.model.errors import DamagedDataError
from netappmine.model.items import Contact, Item, build_contact_items
from netappmine.patterns.column_scans import find_first_indexes
from netappmine.patterns.inputs import ContactCatalog, RecordColumns, iter_used_ids

SLICE = time_units.SLICE
KIND_COUNT = 3
UNLIMITED = 1 << 60


class Dataset:
    """The records that contain an item of the application `name`, as ascending indexes into a `RecordIndex`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.record_indexes = IntArray()

    def add_record(self, record_index: int) -> None:
        indexes = self.record_indexes
        if not indexes.size or indexes.data[indexes.size - 1] != record_index:
            indexes.push(record_index)


class RecordIndex:
    def __init__(self, columns: RecordColumns, catalog: ContactCatalog, is_classic: bool = False) -> None:
        """In classic mode a domain item is a network, and inferred applications are `(unknown)`."""
        self.is_classic = is_classic
        self.datasets: dict[str, Dataset] = {}
        self._catalog = catalog
        self._contact_ids = memoryview(columns.contact_ids)
        self._opened_counts = memoryview(columns.opened_counts)
        self._slices = IntArray()
        self._offsets = IntArray()
        """Each record's range of entries in the columns."""
        self._contacts: dict[int, Contact] = {}
        self._contact_items: dict[int, tuple[Item, ...]] = {}
        id_count = catalog.max_contact_id + 1
        self._item_ids = allocate_integers(KIND_COUNT * id_count, 0, "i")
        """The ids of each contact's domain, address and service items, from index `KIND_COUNT * contact_id`."""
        self._scratch = allocate_integers(KIND_COUNT * id_count, 0, "i")
        """A count or flag for each item. All zero between calls."""
        self._is_in_record = allocate_integers(KIND_COUNT * id_count, 0, "B")
        datasets_by_contact = self._assign_item_ids(find_first_indexes(self._contact_ids, id_count))
        self._index_records(memoryview(columns.slices), datasets_by_contact)

    def __len__(self) -> int:
        return self._slices.size

    def get_start_time(self, record_index: int) -> int:
        """Return the timestamp at which the record's slice begins."""
        return self._slices.data[record_index] * SLICE

    def get_contacts(self, contact_ids: Iterable[int]) -> list[Contact]:
        """Return the contacts with `contact_ids`. Those that are not yet cached are read with one query."""
        ids = list(contact_ids)
        if missing_ids := {contact_id for contact_id in ids if contact_id not in self._contacts}:
            for contact_id, contact in self._catalog.read_contacts(missing_ids).items():
                is_inferred = self.is_classic and contact.actor.app.is_inferred
                self._contacts[contact_id] = contact._replace(actor=Actor(UNKNOWN_APP)) if is_inferred else contact
        return [self._contacts[contact_id] for contact_id in ids]

    def get_contact_items(self, contact_id: int) -> tuple[Item, ...]:
        if contact_id not in self._contact_items:
            self._contact_items[contact_id] = build_contact_items(self.get_contacts([contact_id])[0], self.is_classic)
        return self._contact_items[contact_id]

    def decode_items(self, item_ids: Iterable[int]) -> list[Item]:
        ids = list(item_ids)
        self.get_contacts([item_id // KIND_COUNT for item_id in ids])  # fills the cache with one query
        return [self.get_contact_items(item_id // KIND_COUNT)[item_id % KIND_COUNT] for item_id in ids]

    def get_item_ids(self, record_index: int) -> list[int]:
        item_ids = IntArray()
        self._read_record(record_index, item_ids)
        return item_ids.to_list()

    def iter_records(self, dataset_names: Iterable[str]) -> Iterator[tuple[int, list[Item]]]:
        """Yield the start and the sorted items of each record in the named datasets."""
        datasets = [self.datasets[name] for name in dataset_names if name in self.datasets]
        item_ids = list({item_id for dataset in datasets for item_id in self.count_items(dataset, 1)})
        items = self.decode_items(item_ids)
        order = sorted(range(len(items)), key=items.__getitem__)
        sorted_items = [items[index] for index in order]
        ranks = allocate_integers(len(self._item_ids), 0, "i")
        for rank, index in enumerate(order):
            ranks[item_ids[index]] = rank
        buffer = IntArray()
        for record_index in sorted(set().union(*[dataset.record_indexes.to_list() for dataset in datasets])):
            yield (
                self.get_start_time(record_index),
                self._list_sorted_items(record_index, ranks, sorted_items, buffer),
            )

    def count_items(self, dataset: Dataset, min_count: int) -> dict[int, int]:
        """Return how many of the dataset's records hold each item, for the items in at least `min_count`."""
        item_ids = IntArray()
        seen_ids = IntArray()
        for position in range(dataset.record_indexes.size):
            self._read_record(dataset.record_indexes.data[position], item_ids)
            for index in range(item_ids.size):
                item_id = item_ids.data[index]
                if not self._scratch[item_id]:
                    seen_ids.push(item_id)
                self._scratch[item_id] += 1
        counts = {}
        for index in range(seen_ids.size):
            item_id = seen_ids.data[index]
            if self._scratch[item_id] >= min_count:
                counts[item_id] = self._scratch[item_id]
            self._scratch[item_id] = 0
        return counts

    def project_records(self, dataset: Dataset, selected_ids: Iterable[int]) -> dict[tuple[int, ...], int]:
        """Reduce the dataset's records to `selected_ids`, and count each distinct result."""
        selection = self._set_flags(selected_ids, 1)
        item_ids = IntArray()
        counts: dict[tuple[int, ...], int] = {}
        for position in range(dataset.record_indexes.size):
            self._read_record(dataset.record_indexes.data[position], item_ids)
            kept_ids = []
            for index in range(item_ids.size):
                if self._scratch[item_ids.data[index]]:
                    kept_ids.append(item_ids.data[index])
            key = tuple(kept_ids)
            counts[key] = counts.get(key, 0) + 1
        self._set_flags(selection, 0)
        return counts

    def find_records(
        self,
        dataset: Dataset,
        itemset: Iterable[int],
        limit: int,
        from_latest: bool,
        max_entries: int = UNLIMITED,
    ) -> list[int]:
        """Return the dataset's earliest or latest records that hold `itemset`, in time order.

        The search stops at `limit` records, or once those have `max_entries` contacts in total.
        """
        selection = self._set_flags(itemset, 1)
        item_ids = IntArray()
        indexes = dataset.record_indexes
        matches: list[int] = []
        for position in range(indexes.size):
            record_index = indexes.data[indexes.size - 1 - position if from_latest else position]
            self._read_record(record_index, item_ids)
            hit_count = 0
            for index in range(item_ids.size):
                hit_count += self._scratch[item_ids.data[index]]
            if hit_count == len(selection):
                matches.append(record_index)
                max_entries -= self._offsets.data[record_index + 1] - self._offsets.data[record_index]
                if len(matches) == limit or max_entries <= 0:
                    break
        self._set_flags(selection, 0)
        return sorted(matches)

    def find_entries(self, record_indexes: list[int], item_ids: Iterable[int]) -> list[tuple[int, int, bool]]:
        """Return each contact of these records that has a domain or address item in `item_ids`.

        Each entry has the record's start time, the contact id, and whether a connection opened.
        """
        selection = self._set_flags(item_ids, 1)
        entries = []
        for record_index in record_indexes:
            for index in range(self._offsets.data[record_index], self._offsets.data[record_index + 1]):
                first_slot = KIND_COUNT * self._contact_ids[index]
                if self._scratch[self._item_ids[first_slot]] or self._scratch[self._item_ids[first_slot + 1]]:
                    has_opened = self._opened_counts[index] > 0
                    entries.append((self.get_start_time(record_index), self._contact_ids[index], has_opened))
        self._set_flags(selection, 0)
        return entries

    def _set_flags(self, item_ids: Iterable[int], value: int) -> set[int]:
        """Write `value` to `_scratch` for each of `item_ids`, and return those ids as a set."""
        selection = set(item_ids)
        for item_id in selection:
            self._scratch[item_id] = value
        return selection

    def _list_sorted_items(
        self, record_index: int, ranks: memoryview, sorted_items: list[Item], buffer: IntArray
    ) -> list[Item]:
        """Return the record's items in sorted order. `ranks` maps an item id to its index in `sorted_items`."""
        self._read_record(record_index, buffer)
        for index in range(buffer.size):
            buffer.data[index] = ranks[buffer.data[index]]
        buffer.sort(0, buffer.size)
        return [sorted_items[buffer.data[index]] for index in range(buffer.size)]

    def _read_record(self, record_index: int, item_ids: IntArray) -> None:
        """Replace the content of `item_ids` with the record's distinct items."""
        item_ids.size = 0
        for index in range(self._offsets.data[record_index], self._offsets.data[record_index + 1]):
            first_slot = KIND_COUNT * self._contact_ids[index]
            for position in range(first_slot, first_slot + KIND_COUNT):
                item_id = self._item_ids[position]
                if not self._is_in_record[item_id]:
                    self._is_in_record[item_id] = 1
                    item_ids.push(item_id)
        for index in range(item_ids.size):
            self._is_in_record[item_ids.data[index]] = 0

    def _assign_item_ids(self, first_indexes: memoryview) -> list[Dataset | None]:
        """Fill `_item_ids` and `datasets`. Return each contact id's dataset."""
        datasets_by_contact: list[Dataset | None] = [None] * len(first_indexes)
        domain_items: dict[Hashable, int] = {}
        address_items: dict[Hashable, int] = {}  # of the current address only, since a swarm has millions
        address = None
        rows = self._catalog.iter_rows(iter_used_ids(first_indexes))
        for contact_id, actor_id, _, domain_id, ip, proto, port, direction, _ in rows:
            if first_indexes[contact_id] < 0:
                continue
            app = self._catalog.actors[actor_id].app
            name = UNKNOWN_APP.name if self.is_classic and app.is_inferred else app.name
            if name not in self.datasets:
                self.datasets[name] = Dataset(name)
            datasets_by_contact[contact_id] = self.datasets[name]
            if ip != address:
                address = ip
                address_items.clear()
            first_slot = KIND_COUNT * contact_id
            domain = get_network_prefix(ip) if self.is_classic else domain_id
            self._item_ids[first_slot] = domain_items.setdefault((name, domain), first_slot)
            self._item_ids[first_slot + 1] = address_items.setdefault(name, first_slot + 1)
            self._item_ids[first_slot + 2] = address_items.setdefault((name, proto, port, direction), first_slot + 2)
        return datasets_by_contact

    def _index_records(self, slices: memoryview, datasets_by_contact: list[Dataset | None]) -> None:
        """Split the entries into one record for each slice, and add each record to its datasets."""
        all_apps_dataset = Dataset(ALL_APPS)
        self.datasets[ALL_APPS] = all_apps_dataset
        for index in range(len(slices)):
            if index == 0 or slices[index] != slices[index - 1]:
                all_apps_dataset.add_record(self._slices.size)
                self._slices.push(slices[index])
                self._offsets.push(index)
            dataset = datasets_by_contact[self._contact_ids[index]]
            if dataset is None:
                raise DamagedDataError(f"a record refers to contact {self._contact_ids[index]}, which is missing")
            dataset.add_record(self._slices.size - 1)
        self._offsets.push(len(slices))
