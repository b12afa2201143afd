cimport cython


@cython.final
@cython.no_gc
cdef class ClientHello:
    cdef public str host, source
    cdef public bint is_complete
    cdef public object fingerprint
