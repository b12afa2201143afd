"""Damage the pages of a real SQLite file."""

import sqlite3
from contextlib import closing

PAGE_SIZE = 4096


def get_root_page(path, name):
    with closing(sqlite3.connect(path)) as db_connection:
        return db_connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).fetchone()[0]


def list_leaf_pages(path, name):
    """Return the leaf pages of a rowid table, or of `sqlite_master`, in key order."""
    content = path.read_bytes()

    def walk_tree(page_number):
        page = content[(page_number - 1) * PAGE_SIZE : page_number * PAGE_SIZE]
        header = page[100:] if page_number == 1 else page
        if header[0] != 5:  # not an interior page
            return [page_number]
        cell_offsets = [int.from_bytes(header[12 + 2 * index :][:2]) for index in range(int.from_bytes(header[3:5]))]
        children = [*(page[offset : offset + 4] for offset in cell_offsets), header[8:12]]
        return [leaf for child in children for leaf in walk_tree(int.from_bytes(child))]

    return walk_tree(1 if name == "sqlite_master" else get_root_page(path, name))


def overwrite_page(path, page_number, content=b"\xa5" * PAGE_SIZE):
    with path.open("r+b") as file:
        file.seek((page_number - 1) * PAGE_SIZE)
        file.write(content)


def destroy_trees(path, *names):
    """Make the named tables or indexes unreadable."""
    for page_number in [get_root_page(path, name) for name in names]:
        overwrite_page(path, page_number)
