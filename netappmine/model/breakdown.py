"""Traffic totals by company, by purpose and by country."""

from typing import Literal, NamedTuple, get_args

Dimension = Literal["company", "purpose", "country"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)


class BreakdownEntry(NamedTuple):
    """The traffic that has one value of a dimension. The field names are public, in `breakdown --json`."""

    by: Dimension
    name: str | None
    """A company, a purpose or an ISO 3166 code. None if it is unknown, or for the country of a local address."""
    connections: int
    bytes_out: int
    bytes_in: int
    apps: tuple[str, ...]
    """The few applications with the most of this traffic."""

    @property
    def byte_count(self) -> int:
        return self.bytes_out + self.bytes_in
