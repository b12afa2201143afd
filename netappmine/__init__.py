"""NetAppMine's core: attributes connections to applications, stores them, mines routines and detects changes."""

import os
import sys
from contextlib import suppress


def _disable_bytecode_caching() -> None:
    """Keep root from leaving `.pyc` files in a user's installation, where they would make the next upgrade fail.

    Python has already cached some modules when this runs, so their root-owned cache files are deleted.
    """
    sys.dont_write_bytecode = True
    for module in list(sys.modules.values()):
        if (spec := getattr(module, "__spec__", None)) and spec.cached and spec.origin:
            with suppress(OSError):
                if not _is_owned_by_root(spec.origin) and os.lstat(spec.cached).st_uid == 0:
                    os.unlink(spec.cached)
                    cache_directory = os.path.dirname(spec.cached)
                    if os.lstat(cache_directory).st_uid == 0:
                        os.rmdir(cache_directory)


def _is_owned_by_root(path: str) -> bool:
    return os.stat(path).st_uid == 0


if sys.platform != "win32" and os.geteuid() == 0 and not all(map(_is_owned_by_root, (__file__, sys.prefix))):
    _disable_bytecode_caching()
