"""The evidence model's table: each kind of evidence, with its family and its weight.

`detection.severity` adds the weights. The codes are stored with findings and are public, in `findings --json`.
"""

from typing import Literal, NamedTuple

EvidenceFamily = Literal["program", "name", "launch", "destination", "behavior", "mitigation"]
"""The items of one family are not independent, so only the strongest of them counts."""


class EvidenceType(NamedTuple):
    family: EvidenceFamily
    weight: int
    is_conclusive: bool = False
    """No mitigation applies to a finding that has this evidence."""
    excuses_behavior: bool = False
    """The mitigation also offsets the `behavior` family. Any other offsets only the remaining families."""


EVIDENCE_TYPES: dict[str, EvidenceType] = {
    "memory": EvidenceType("program", 7, is_conclusive=True),
    "modified": EvidenceType("program", 4, is_conclusive=True),
    "replaced": EvidenceType("program", 4, is_conclusive=True),
    "deleted": EvidenceType("program", 3),
    "hidden": EvidenceType("program", 3),
    "temporary": EvidenceType("program", 3),
    "offline-utility": EvidenceType("program", 3),
    "script-host": EvidenceType("program", 3),
    "admin-tool-online": EvidenceType("program", 3),
    "downloads": EvidenceType("program", 2),
    "desktop": EvidenceType("program", 2),
    "share": EvidenceType("program", 2),
    "data": EvidenceType("program", 2),
    "home": EvidenceType("program", 2),
    "dot-directory": EvidenceType("program", 2),
    "interpreter": EvidenceType("program", 2),
    "install-script": EvidenceType("program", 2),
    "remote-session": EvidenceType("program", 2),
    "rebuilt": EvidenceType("program", 2),
    "admin-tool": EvidenceType("program", 1),
    "unpackaged": EvidenceType("program", 1),
    "new-application": EvidenceType("program", 1),
    "borrowed-name": EvidenceType("name", 3),
    "deceptive-name": EvidenceType("name", 3),
    "duplicate-name": EvidenceType("name", 1),
    "socket-shell": EvidenceType("launch", 7, is_conclusive=True),
    "encoded-code": EvidenceType("launch", 3),
    "hidden-window": EvidenceType("launch", 3),
    "shell-relay": EvidenceType("launch", 3),
    "exposed-parent": EvidenceType("launch", 3),
    "unusual-parent": EvidenceType("launch", 2),
    "browser-parent": EvidenceType("launch", 1),
    "inline-code": EvidenceType("launch", 1),
    "remote-argument": EvidenceType("launch", 1),
    "threat": EvidenceType("destination", 7, is_conclusive=True),
    "threat-lookup": EvidenceType("destination", 4, is_conclusive=True),
    "abusable-service": EvidenceType("destination", 3),
    "threat-prefetch": EvidenceType("destination", 2, is_conclusive=True),
    "ip-lookup": EvidenceType("destination", 2),
    "unusual-port": EvidenceType("destination", 2),
    "admin-port": EvidenceType("destination", 2),
    "unnamed-address": EvidenceType("destination", 2),
    "unlisted-host": EvidenceType("destination", 1),
    "inbound-internet": EvidenceType("behavior", 7),
    "large-upload": EvidenceType("behavior", 6),
    "sweep": EvidenceType("behavior", 5),
    "lock-violation": EvidenceType("behavior", 4, is_conclusive=True),
    "upload": EvidenceType("behavior", 4),
    "first-listener": EvidenceType("behavior", 4),
    "shell-session": EvidenceType("behavior", 4),
    "dns-tunnel": EvidenceType("behavior", 4),
    "nxdomain-burst": EvidenceType("behavior", 4),
    "following": EvidenceType("behavior", 4),
    "inbound-local": EvidenceType("behavior", 3),
    "new-periodic-destination": EvidenceType("behavior", 3),
    "shorter-period": EvidenceType("behavior", 3),
    "new-script-destination": EvidenceType("behavior", 3),
    "periodic": EvidenceType("behavior", 2),
    "burst": EvidenceType("behavior", 2),
    "new-listener": EvidenceType("behavior", 2),
    "unusual-hours": EvidenceType("behavior", 2),
    "stopped": EvidenceType("behavior", 2),
    "long-session": EvidenceType("behavior", 1),
    "new-period": EvidenceType("behavior", 1),
    "new-destination": EvidenceType("behavior", 1),
    "new-service": EvidenceType("behavior", 1),
    "peer": EvidenceType("mitigation", -5, excuses_behavior=True),
    "typed": EvidenceType("mitigation", -4, excuses_behavior=True),
    "usual-storage": EvidenceType("mitigation", -3, excuses_behavior=True),
    "development": EvidenceType("mitigation", -2),
    "known-purpose": EvidenceType("mitigation", -2),
    "known-network": EvidenceType("mitigation", -2),
    "own-vendor": EvidenceType("mitigation", -2),
    "started-by-hand": EvidenceType("mitigation", -1),
    "local-device": EvidenceType("mitigation", -1),
    "familiar": EvidenceType("mitigation", -1),
    "established": EvidenceType("mitigation", -1),
}
"""By code. docs/findings.md repeats this table, and `presentation.evidence` has a sentence for each code."""


class Evidence(NamedTuple):
    """One fact about a finding. It is stored as an array, so field order matters."""

    code: str
    subject: str = ""
    """The path, program, host or service that the fact is about, if its sentence names one."""

    @property
    def type(self) -> EvidenceType:
        return EVIDENCE_TYPES[self.code]

    @property
    def weight(self) -> int:
        return EVIDENCE_TYPES[self.code].weight
