import pytest

from netappmine.mining import mine

pandas = pytest.importorskip("pandas")


def test_mine_with_one_hot_dataframe_returns_mlxtend_columns():
    frame = mine(pandas.DataFrame({"a": [True, True], "b": [0, 1]}), min_count=1).to_frame()
    assert dict(zip(frame["itemsets"], frame["support"], strict=True)) == {
        frozenset("a"): 1,
        frozenset("b"): 0.5,
        frozenset("ab"): 0.5,
    }


def test_mine_with_non_boolean_column_raises_error_with_its_name():
    with pytest.raises(ValueError, match="column 'price'"):
        mine(pandas.DataFrame({"price": [3, 0]}), min_count=1)


@pytest.mark.parametrize("missing_value", [None, float("nan"), pandas.NA, pandas.NaT], ids=repr)
def test_mine_ignores_missing_values(missing_value):
    itemsets = mine([["tea", "jam"], ["tea", missing_value]], min_count=1, max_length=1)
    assert sorted(itemsets) == [(("jam",), 1), (("tea",), 2)]
