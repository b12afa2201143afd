from hypothesis import given
from hypothesis import strategies as st

from netappmine.mining import group


@given(
    st.lists(st.frozensets(st.integers(0, 7), min_size=1), unique=True, max_size=20),
    st.sampled_from([0.3, 0.6, 0.75, 1]),
)
def test_group_members_are_similar_to_their_representative_and_representatives_are_dissimilar(itemsets, similarity):
    def is_similar(left, right):
        return len(set(left[0]) & set(right[0])) / len(set(left[0]) | set(right[0])) >= similarity

    groups = group([(tuple(items), 1) for items in itemsets], similarity)
    assert sum(map(len, groups)) == len(itemsets)
    assert all(is_similar(members[0], member) for members in groups for member in members)
    assert not any(is_similar(left[0], right[0]) for left in groups for right in groups if left is not right)
