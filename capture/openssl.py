"""Keep the standard library from loading OpenSSL into a long-lived process that never uses TLS."""

import sys
from importlib.util import find_spec

_OPENSSL_MODULES = ("_hashlib", "_ssl")
_BUILTIN_HASH_MODULES = ("_md5", "_sha1", "_sha2", "_sha3")


def disable_openssl() -> None:
    """Save 5 MB. `hashlib` then uses Python's own, slower implementations, and `asyncio` loads without TLS support.

    Call this before they are imported. It does nothing in a build of Python that has no hashes of its own.
    """
    if all(map(find_spec, _BUILTIN_HASH_MODULES)):
        for module_name in _OPENSSL_MODULES:
            sys.modules.setdefault(module_name, None)  # type: ignore[arg-type]  # importing it raises ImportError
