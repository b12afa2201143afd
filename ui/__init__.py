"""The Qt user interface. It only displays data: `netappmine` computes everything that is shown.

`tray` and `window` run as separate processes, and exchange the messages of `ui.messages`. The window is built from
`pages`, which use `dialogs` and `widgets`. The top-level modules hold the state and the I/O that these share.
"""

import builtins


def _import_pyside_without_import_hook() -> None:
    """PySide replaces `__import__` to support `from __feature__ import ...`, which this package does not use.

    Its hook reads and caches the source of every later import, which costs each process 6 MB and 0.1 s.
    """
    original_import = builtins.__import__
    import PySide6  # noqa: F401

    builtins.__import__ = original_import


_import_pyside_without_import_hook()
