cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class BloomFilter:
    cdef bytearray _bytes

    @cython.locals(key_hash=int64_t, index=Py_ssize_t, mask=int, was_present=bint)
    cpdef bint add(self, object key) except -1
