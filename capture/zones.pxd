cimport cython
from libc.stdint cimport int64_t

cpdef tuple split_ip_address(str ip)
cpdef bint is_loopback(str ip) except -1
cpdef bint is_ipv4(int64_t high, int64_t low) noexcept
cpdef bint is_limited_broadcast(int64_t high, int64_t low) noexcept
cpdef bint is_fake_ip(int64_t high, int64_t low) noexcept
@cython.locals(first_octet=int)
cpdef str classify_address(int64_t high, int64_t low)
cdef bint _is_private_ipv4(int first_octet, int second_octet) noexcept
