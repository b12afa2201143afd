from capture.bounded_cache import BoundedCache


def test_put_evicts_the_least_recently_stored_entry_when_the_cache_is_full():
    cache = BoundedCache(max_size=2)
    assert cache.put("a", 1) is None
    assert cache.put("b", 2) is None
    assert cache.put("a", 3) is None

    assert cache.put("c", 4) == ("b", 2)
    assert cache == {"a": 3, "c": 4}
