"""Exceptions for failures that are reported to the user without a traceback."""

import shlex


class UserError(Exception):
    """A failure that the user can fix. The message is one line and names the cause."""


class DamagedDataError(Exception):
    """Stored data is invalid. `Database` converts this to a `DamagedDatabaseError`, which names the file."""


class DamagedDatabaseError(UserError):
    """Part of a database file is unreadable. Its other tables may still be usable."""

    def __init__(self, path: str, cause: object) -> None:
        self.cause = str(cause)
        self.salvage_command = f"netappmine salvage --db {shlex.quote(path)}"
        super().__init__(f"{path} is damaged ({cause}); to recover what is readable, run: {self.salvage_command}")
