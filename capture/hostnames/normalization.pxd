cimport cython

cdef Py_ssize_t MAX_NAME_LENGTH

cpdef object normalize_host_name(bytes raw)
cpdef object normalize_host_name_in_buffer(bytearray buffer, Py_ssize_t size)
@cython.locals(has_letter=bint, index=Py_ssize_t, byte=int)
cdef bint _is_normalized(bytearray buffer, Py_ssize_t size) except -1
cpdef str format_packed_address(bytes packed)
