cimport cython
from libc.stdint cimport uint64_t

from netappmine.mining.arrays cimport IntArray
from netappmine.mining.context cimport MiningContext
from netappmine.mining.growth.bitsets cimport BitsetMiner
from netappmine.mining.growth.closure_index cimport ClosureIndex
from netappmine.mining.growth.conditional_tree cimport ConditionalTree
from netappmine.mining.transactions cimport TransactionTable

cdef int CLOSED, FREQUENT, WORD_BITS, STEPS_PER_BRANCH, STEPS_PER_SUPERSET


@cython.final
cdef class SearchLevel:
    cdef ConditionalTree tree
    cdef IntArray items, supports, local_ids, maximal_heads, maximal_links, maximal_rows

    cdef int reset_items(self, Py_ssize_t capacity) except -1
    cdef int add_item(self, int item, int support) except -1
    cdef int link_maximal_itemset(self, TransactionTable maximal_itemsets, int row, int id_limit) except -1


@cython.final
cdef class PatternGrowthMiner:
    cdef MiningContext _context
    cdef object _tree_class
    cdef int _item_count
    cdef list _levels
    cdef IntArray _prefix, _perfect_extensions, _supports, _seen_items, _new_ids
    cdef ClosureIndex _closures
    cdef TransactionTable _maximal_itemsets
    cdef BitsetMiner _bitset_miner

    cdef SearchLevel _get_level(self, int depth)
    @cython.locals(local_id=int)
    cdef int _mine_level(self, int depth, tuple itemset) except -1
    @cython.locals(fits_bitsets=bint)
    cdef void _mine_branch(self, int depth, int local_id, tuple itemset, int tid_hash)
    @cython.locals(frequent_count=Py_ssize_t)
    cdef int _partition_items(self, SearchLevel level, SearchLevel next_level, int support) except -1
    cdef bint _propagate_maximal_itemsets(self, SearchLevel level, int local_id, SearchLevel next_level) except -1
    @cython.locals(local_id=Py_ssize_t, index=Py_ssize_t)
    cdef void _mine_with_bitsets(self, SearchLevel level, TransactionTable base, SearchLevel base_level, tuple itemset)
    @cython.locals(bitset=uint64_t, has_bit=uint64_t)
    cdef uint64_t _to_bitset(self, int row, SearchLevel level) noexcept
    @cython.locals(bit_index=int)
    cdef int _store_maximal_itemset(self, uint64_t bitset) except -1
