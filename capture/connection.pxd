cimport cython
from libc.stdint cimport int64_t


@cython.final
@cython.no_gc
cdef class Connection:
    cdef public str proto, local_ip
    cdef public int local_port
    cdef public str remote_ip
    cdef public int remote_port
    cdef public str direction
    cdef public int64_t start, end, packets, bytes_out, bytes_in
    cdef public str host, host_source
    cdef public object client, process
    cdef public bint open
    cdef public tuple activity, lookups, cnames
    cdef public str zone
