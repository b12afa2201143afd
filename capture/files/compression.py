"""Detect a file's compression format from its magic number, and decompress it."""

from importlib import import_module
from io import BufferedIOBase, BufferedReader

MODULES_BY_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "compression.zstd",
    b"\x04\x22\x4d\x18": "lz4.frame",
    b"\xfd7zXZ": "lzma",
    b"BZh": "bz2",
}
"""The module whose `open` reads each format. Only the one needed is imported. Wireshark writes the first three."""


def open_decompressed(file: BufferedReader) -> BufferedIOBase:
    """Return a stream of the decompressed content of `file`, or `file` itself if it is not compressed."""
    header = file.peek(8)
    for magic, module_name in MODULES_BY_MAGIC.items():
        if header.startswith(magic):
            stream: BufferedIOBase = import_module(module_name).open(file, "rb")
            return stream
    return file
