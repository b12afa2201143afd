cimport cython
from libc.stdint cimport int64_t, uint64_t

from netappmine.mining.arrays cimport IntArray, WordArray
from netappmine.mining.context cimport MiningContext
from netappmine.mining.growth.closure_index cimport ClosureIndex
from netappmine.mining.transactions cimport TransactionTable

ctypedef Py_ssize_t index_t

cdef int CLOSED, FREQUENT, MAXIMAL, MIN_NIBBLE_HISTOGRAM_ROWS, MIN_BYTE_HISTOGRAM_ROWS, MAX_HASH_BITS
cdef double MAX_SPARSE_DENSITY
cdef index_t WORD_BITS
cdef uint64_t WORD_MASK, LOW_HALF_MASK, HASH_MULTIPLIER, DE_BRUIJN_SEQUENCE, TID_HASH_MASK
cdef const unsigned char[::1] _DE_BRUIJN_BIT_INDEXES


@cython.final
cdef class BitsetMiner:
    cdef IntArray items, _perfect_extensions, _source_ids, _rows_by_hash
    cdef WordArray maximal_bitsets, _bits_by_source_id, _known_maximal
    cdef WordArray _row_bitsets, _row_totals, _item_totals, _histogram
    cdef bint is_subsumed, _is_sparse
    cdef MiningContext _context
    cdef ClosureIndex _closures
    cdef uint64_t _frequent_bits, _perfect_bits, _dependent_bits

    cdef void clear(self) noexcept
    cdef int assign_bit(self, int source_id, int item) except -1
    cdef int add_known_maximal(self, uint64_t bitset) except -1
    cdef int mine_base(self, TransactionTable base, tuple itemset) except -1
    @cython.locals(support=int, tid_hash=int, extended=tuple, is_last_frame=bint, rows_until_merge=index_t)
    cdef int _mine_frame(
        self,
        index_t frame,
        index_t start,
        index_t end,
        uint64_t item_bits,
        tuple itemset,
        uint64_t prefix_bits,
        index_t known_start,
    ) except -1
    cdef inline int _mine_frequent(
        self, index_t frame, index_t start, index_t end, tuple itemset, int support
    ) except -1
    cdef inline int _mine_closed(
        self, index_t frame, index_t start, index_t end, tuple itemset, int support, int tid_hash
    ) except -1
    cdef void _mine_maximal(
        self,
        index_t frame,
        index_t start,
        index_t end,
        tuple itemset,
        int support,
        uint64_t prefix_bits,
        uint64_t item_bit,
        index_t known_start,
    )
    @cython.locals(size=index_t)
    cdef bint _propagate_known_maximal(
        self, index_t start, index_t end, uint64_t item_bit, uint64_t frequent_bits
    ) except -1
    @cython.locals(candidate_bits=uint64_t, known_bits=uint64_t, singleton=tuple)
    cdef uint64_t _find_known_closures(self, index_t frame, uint64_t item_bits, tuple itemset) except? 0xFFFF
    @cython.locals(min_key=uint64_t)
    cdef inline int _find_rarest_item(self, index_t frame, uint64_t item_bits) noexcept
    @cython.locals(occurring_bits=uint64_t, frequent_bits=uint64_t, perfect_bits=uint64_t, dependent_bits=uint64_t)
    @cython.locals(item_bit=uint64_t, item_support=int64_t)
    cdef void _classify_items(self, index_t frame, index_t start, index_t end, uint64_t item_bits, int support) noexcept
    @cython.locals(width=int, digit_mask=uint64_t, total=uint64_t)
    cdef inline void _sum_item_totals(self, index_t frame, index_t start, index_t end, uint64_t item_bits) noexcept
    cdef void _sum_by_row(self, index_t frame, index_t start, index_t end, uint64_t item_bits) noexcept
    @cython.locals(cell_count=int64_t, occurrence_count=int64_t)
    cdef double _measure_density(self, index_t row_count) except -1
    @cython.locals(bit_index=int, half_size=index_t, index=index_t, total=uint64_t)
    cdef void _sum_by_histogram(
        self, index_t frame, index_t start, index_t end, int shift, uint64_t digit_mask
    ) noexcept
    @cython.locals(end=index_t, index=index_t, bitset=uint64_t, tid_hash=uint64_t)
    cdef index_t _load_rows(self, TransactionTable base) except -1
    @cython.locals(next_end=index_t)
    cdef index_t _copy_rows(self, index_t start, index_t end, int bit_index) except -1
    @cython.locals(hash_bit_count=int, new_end=index_t, other_row=index_t, target_row=index_t, is_equal=bint)
    cdef index_t _merge_rows(self, index_t start, index_t end, uint64_t item_bits) except -1
    cdef inline int _reserve_rows(self, index_t row_count) except -1
    cdef tuple _extend_itemset(self, tuple itemset, uint64_t bitset)
    cdef inline uint64_t _get_all_bits(self) noexcept


@cython.locals(lowest_bit=uint64_t)
cdef uint64_t _get_bit(int bit_index) noexcept
cdef int _find_lowest_bit(uint64_t bitset) noexcept
