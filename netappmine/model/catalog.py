"""What the catalog knows about a destination."""

from msgspec import Struct

from netappmine.model.purposes import Purpose


class DestinationInfo(Struct, frozen=True, gc=False):
    """Each field is None if it is unknown."""

    purpose: Purpose | None = None
    company: str | None = None
    product: str | None = None
    """The application or system whose own client contacts this destination."""
    description: str | None = None
    if_blocked: str | None = None
    """What breaks if the destination is blocked. If None, `PURPOSES[purpose].if_blocked` applies."""


UNKNOWN_DESTINATION = DestinationInfo()
