from netappmine.engine.preprocessor.bloom_filter import BloomFilter


def test_added_key_is_reported_even_when_the_filter_is_saturated():
    bloom_filter = BloomFilter(16)
    keys = [(index, f"host{index}") for index in range(1000)]
    for key in keys:
        bloom_filter.add(key)
    assert all(map(bloom_filter.add, keys))


def test_few_new_keys_are_false_positives():
    bloom_filter = BloomFilter(20_000)
    false_positive_count = sum(bloom_filter.add((index, 443)) for index in range(10_000))
    assert false_positive_count < 300
