import random

from PySide6.QtCore import QPersistentModelIndex

from ui.widgets.table_model import Column, KeyedTableModel


def test_set_rows_keeps_each_persistent_index_on_its_key(qtmodeltester):
    rng = random.Random(1)
    columns = [Column("Key", lambda row: str(row[0])), Column("Value", lambda row: str(row[1]))]
    model = KeyedTableModel(columns, lambda row: row[0])
    qtmodeltester.check(model)
    for _ in range(60):
        persistent_indexes = {key: QPersistentModelIndex(model.index(index, 0)) for index, key in enumerate(model.keys)}
        rows = [(key, rng.randrange(3)) for key in rng.sample(range(12), rng.randrange(9))]
        model.set_rows(rows)
        assert model.rows == rows
        expected_indexes = {key: index for index, (key, _) in enumerate(rows)}
        for key, persistent_index in persistent_indexes.items():
            assert persistent_index.row() == expected_indexes.get(key, -1)
