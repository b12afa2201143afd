"""Load and attach a compiled eBPF object through the system's libbpf."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

from capture.live.cgroups import find_cgroup_root

BPF_PROG_TYPE_SOCKET_FILTER = 1
BPF_ANY = 0
BPF_F_ALLOW_MULTI = 2

_RING_CALLBACK = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)
_SIGNATURES: dict[str, tuple[type | None, ...]] = {
    "libbpf_set_print": (c_void_p, c_void_p),
    "bpf_object__open_file": (c_void_p, c_char_p, c_void_p),
    "bpf_object__load": (c_int, c_void_p),
    "bpf_object__close": (None, c_void_p),
    "bpf_link__destroy": (c_int, c_void_p),
    "ring_buffer__free": (None, c_void_p),
    "bpf_object__next_program": (c_void_p, c_void_p, c_void_p),
    "bpf_object__find_map_fd_by_name": (c_int, c_void_p, c_char_p),
    "bpf_program__attach_cgroup": (c_void_p, c_void_p, c_int),
    "bpf_object__find_program_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_program__type": (c_int, c_void_p),
    "bpf_program__fd": (c_int, c_void_p),
    "bpf_map_update_elem": (c_int, c_int, c_char_p, c_char_p, ctypes.c_uint64),
    "bpf_map_lookup_elem": (c_int, c_int, c_char_p, c_char_p),
    "bpf_map_delete_elem": (c_int, c_int, c_char_p),
    "bpf_prog_attach": (c_int, c_int, c_int, c_int, c_int),
    "bpf_program__expected_attach_type": (c_int, c_void_p),
    "bpf_program__set_expected_attach_type": (c_int, c_void_p, c_int),
    "bpf_program__set_autoload": (c_int, c_void_p, ctypes.c_bool),
    "ring_buffer__new": (c_void_p, c_int, _RING_CALLBACK, c_void_p, c_void_p),
    "ring_buffer__consume": (c_int, c_void_p),
}
"""The return type of each function, followed by its argument types."""


class BpfError(Exception):
    """An eBPF object cannot be loaded or used on this system. The message gives the cause."""


def load_library() -> ctypes.CDLL:
    """Load libbpf, or raise `OSError`. The Debian package bundles a copy for systems whose own is too old."""
    bundled_path = Path(sys.base_prefix, "lib", "libbpf.so.1")
    return ctypes.CDLL(bundled_path if bundled_path.exists() else bundled_path.name, use_errno=True)


class BpfObject:
    """The programs and maps of one object file."""

    def __init__(
        self, name: str, on_event: Callable[[bytes], None], attach_types: Mapping[str, int | None] | None = None
    ) -> None:
        """Load `{name}.bpf.o` from this directory. `consume_events` calls `on_event` with each event.

        `attach_types` replaces the attach type of programs, by name. A program whose value is None is not loaded.
        """
        try:
            self._library = load_library()
        except OSError as error:
            raise BpfError("libbpf 1 is not installed") from error
        if not (cgroup_root := find_cgroup_root()):
            raise BpfError("cgroup version 2 is not mounted")
        self._cgroup_root = cgroup_root
        self._links: list[int] = []
        if not Path("/sys/kernel/btf/vmlinux").exists():
            raise BpfError("the kernel has no type information (BTF)")
        for function_name, (return_type, *argument_types) in _SIGNATURES.items():
            function = getattr(self._library, function_name)
            function.restype = return_type
            function.argtypes = argument_types
        if not os.environ.get("NETAPPMINE_PROBE_LOG"):
            self._library.libbpf_set_print(None)

        def on_ring_sample(_context: int, address: int, size: int) -> int:
            on_event(ctypes.string_at(address, size))
            return 0

        self._ring_callback = _RING_CALLBACK(on_ring_sample)  # must stay referenced while libbpf can call it
        path = Path(__file__).with_name(f"{name}.bpf.o")
        self._object = _check_result(self._library.bpf_object__open_file(bytes(path), None), "open")
        for program_name, attach_type in (attach_types or {}).items():
            program = self._library.bpf_object__find_program_by_name(self._object, program_name.encode())
            if attach_type is None:
                self._library.bpf_program__set_autoload(program, False)
            else:
                self._library.bpf_program__set_expected_attach_type(program, attach_type)
        _check_result(self._library.bpf_object__load(self._object) == 0, "load")
        self._events_fd = self.get_map_fd("events")
        ring = self._library.ring_buffer__new(self._events_fd, self._ring_callback, None, None)
        self._ring = _check_result(ring, "read")

    def attach_programs(self, cgroup: str | None) -> None:
        """Attach to `cgroup`, or with None to the whole computer, until this process exits for any reason."""
        cgroup_fd = os.open(cgroup or self._cgroup_root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for program in self._iter_cgroup_programs():
                link = self._library.bpf_program__attach_cgroup(program, cgroup_fd)
                self._links.append(_check_result(link, "attach"))
        finally:
            os.close(cgroup_fd)

    def attach_for_cgroup_lifetime(self, cgroup_fd: int) -> None:
        """Attach without a link, so that the programs outlive this process and are freed with the cgroup."""
        for program in self._iter_cgroup_programs():
            program_fd = self._library.bpf_program__fd(program)
            attach_type = self._library.bpf_program__expected_attach_type(program)
            result = self._library.bpf_prog_attach(program_fd, cgroup_fd, attach_type, BPF_F_ALLOW_MULTI)
            _check_result(result == 0, "attach")

    def close(self) -> None:
        for link in self._links:
            self._library.bpf_link__destroy(link)
        self._library.ring_buffer__free(self._ring)
        self._library.bpf_object__close(self._object)

    def get_map_fd(self, name: str) -> int:
        return int(self._library.bpf_object__find_map_fd_by_name(self._object, name.encode()))

    def get_program_fd(self, name: str) -> int:
        program = self._library.bpf_object__find_program_by_name(self._object, name.encode())
        return int(self._library.bpf_program__fd(program))

    def update_map(self, map_fd: int, key: bytes, value: bytes) -> None:
        """`key` and `value` must be at least as large as the map's key and value types."""
        _check_result(self._library.bpf_map_update_elem(map_fd, key, value, BPF_ANY) == 0, "write to")

    def read_map(self, map_fd: int, key: bytes, value_size: int) -> bytes:
        """Return the value of `key`, which has `value_size` bytes. An absent key gives zeros."""
        value = ctypes.create_string_buffer(value_size)
        self._library.bpf_map_lookup_elem(map_fd, key, value)
        return value.raw

    def delete_from_map(self, map_fd: int, key: bytes) -> None:
        """Do nothing if `key` is absent."""
        self._library.bpf_map_delete_elem(map_fd, key)

    def fileno(self) -> int:
        """Return the descriptor of the event ring, for `select`."""
        return self._events_fd

    def consume_events(self) -> None:
        self._library.ring_buffer__consume(self._ring)

    def _iter_cgroup_programs(self) -> Iterator[int]:
        """Yield the loaded programs, except the socket filters, which netfilter calls."""
        program = None
        while program := self._library.bpf_object__next_program(self._object, program):
            is_loaded = self._library.bpf_program__fd(program) >= 0
            if is_loaded and self._library.bpf_program__type(program) != BPF_PROG_TYPE_SOCKET_FILTER:
                yield program


def _check_result(result: int | None, operation: str) -> int:
    """Return `result`, or raise `BpfError` with the current errno if it is null or false."""
    if not result:
        raise BpfError(f"cannot {operation} the probe: {os.strerror(ctypes.get_errno())}")
    return result
