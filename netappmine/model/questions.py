"""The questions that the policy `block new-programs ask` raises, and their answers."""

from typing import Literal

from msgspec import Struct

from netappmine.model.applications import Application, Provenance
from netappmine.model.items import Contact

QuestionAnswer = Literal["allow", "allow-destination", "block"]


class NewProgramQuestion(Struct, frozen=True):
    """Whether a new program may use the network. There is at most one for each `app.key`."""

    app: Application
    contact: Contact
    """The program's first connection. Its actor may be a tool that `app` runs."""
    ancestor_names: tuple[str, ...]
    asked_at: int
    held_until: int
    """The program's connections are held until this timestamp, and are blocked after it."""
    list_names: tuple[str, ...] = ()
    """The lists that the destination is on."""
    provenance: Provenance = Provenance()
    is_restored: bool = False
    """It was rebuilt from a stored blocked connection, so the user has already been notified."""
