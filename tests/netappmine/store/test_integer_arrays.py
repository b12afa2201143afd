import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netappmine.model.errors import DamagedDataError
from netappmine.store.integer_arrays import decode_integer_array


@given(st.lists(st.integers(-(2**62), 2**62)))
def test_decode_integer_array_inverts_json_group_array(values):
    with closing(sqlite3.connect(":memory:")) as db_connection:
        query = "SELECT json_group_array(value) FROM json_each(?)"
        (json_array,) = db_connection.execute(query, (json.dumps(values),)).fetchone()
    assert decode_integer_array(json_array.encode(), len(values)).tolist() == values


@pytest.mark.parametrize("json_array", [b"[1,null]", b"[1.5]", b'["a,b"]'])
def test_decode_integer_array_reports_a_non_integer_as_damage(json_array):
    with pytest.raises(DamagedDataError):
        decode_integer_array(json_array, len(json.loads(json_array)))
