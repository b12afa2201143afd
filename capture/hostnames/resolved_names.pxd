cimport cython
from libc.stdint cimport int64_t

cdef int MAX_PENDING_ANSWERS


@cython.final
@cython.no_gc
cdef class AnswerNode:
    cdef readonly object resolved_name
    cdef readonly int64_t timestamp
    cdef AnswerNode previous


@cython.final
cdef class ResolvedNameTable:
    cdef readonly int64_t evicted_count, evicted_timestamp
    cdef Py_ssize_t _size
    cdef object _shared, _by_requester

    @cython.locals(answer=AnswerNode, previous=AnswerNode)
    cpdef add(self, object requester, str address, object resolved_name, int64_t timestamp)
    @cython.locals(answer=AnswerNode)
    cpdef object get(self, object requesters, str address)
    @cython.locals(answer=AnswerNode)
    cpdef AnswerNode get_answer(self, object requesters, str address)
    @cython.locals(answer=AnswerNode, latest=AnswerNode)
    cpdef object get_latest(self, str address)
    cdef object _get_or_create_answers(self, object requester)
    @cython.locals(answer=AnswerNode, newer=AnswerNode)
    cdef void _remove_answers(self, object answers, str address, object predicate)
    @cython.locals(evicted=AnswerNode)
    cdef void _evict_answer(self, object growing_answers)


cpdef bint _is_upstream_answer(AnswerNode relayed, AnswerNode shared) except -1
@cython.locals(tail=AnswerNode, pending_count=int, is_pending=bint)
cdef void _link_pending_answers(AnswerNode newest, AnswerNode previous)
