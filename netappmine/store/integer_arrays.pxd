cimport cython
from libc.stdint cimport int64_t

cdef int ASCII_ZERO, COMMA, CLOSING_BRACKET, MINUS

@cython.locals(values=object, buffer=int64_t[::1], count=Py_ssize_t, value=int64_t, sign=int, code=cython.uchar)
cpdef object decode_integer_array(bytes json_array, Py_ssize_t value_count)
