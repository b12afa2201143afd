"""Format each item of a finding's evidence as a sentence, with what it adds to the score."""

from typing import NamedTuple

from netappmine.detection.severity import weigh_evidence
from netappmine.model.evidence import Evidence
from netappmine.model.findings import Finding

SENTENCES_BY_CODE = {
    "memory": "The program exists only in memory.",
    "modified": "{} is not the file that its package installed.",
    "replaced": "The program's file changed without an update.",
    "deleted": "{} has been deleted from the disk.",
    "hidden": "{} is hidden where software is not normally installed.",
    "temporary": "{} is in a temporary directory.",
    "offline-utility": "Programs of this kind seldom use the network.",
    "script-host": "The program can run code that it is given, and seldom needs the network.",
    "admin-tool-online": "The program is a tool for local administration, and used the internet.",
    "downloads": "{} is in the Downloads directory.",
    "desktop": "{} is on the desktop.",
    "share": "{} is on a network share.",
    "data": "{} is in a directory that is meant for data.",
    "home": "{} is directly in a home or documents directory.",
    "dot-directory": "{} is in a hidden directory that is not named after it.",
    "interpreter": "The program is an interpreter, and no script file is known.",
    "install-script": "It ran as a step of installing or using a downloaded package.",
    "remote-session": "The program runs commands for other programs or computers.",
    "rebuilt": "The program's file changed, as it does when it is rebuilt.",
    "admin-tool": "The program is a tool for managing other computers.",
    "unpackaged": "No package is known to have installed {}.",
    "new-application": "It first appeared after the learning period.",
    "borrowed-name": "The name {} belongs to a part of the system or a well-known application.",
    "deceptive-name": "The name of {} disguises that it is a program.",
    "duplicate-name": "Another file named {} was seen earlier.",
    "socket-shell": "A shell reads its commands from a network connection.",
    "encoded-code": "Its command line holds encoded code.",
    "hidden-window": "It was told to hide its window.",
    "shell-relay": "It was told to attach a command to the connection.",
    "exposed-parent": "It was started by {}, which handles other people's documents or requests.",
    "unusual-parent": "It was started by {}, which intruders often use to run commands.",
    "browser-parent": "It was started by {}, which opens files from other people.",
    "inline-code": "Its code came from its command line or standard input.",
    "remote-argument": "Its command line names a URL or another computer.",
    "threat": "{} is on a threat list.",
    "threat-lookup": "It looked up {}, which is on a threat list.",
    "abusable-service": "{} belongs to a service that malware often abuses.",
    "threat-prefetch": "It looked up {}, which is on a threat list, as a browser does for the links on a page.",
    "ip-lookup": "{} tells a program its public address.",
    "unusual-port": "{} is an unusual port.",
    "admin-port": "{} gives access to another computer's commands or files.",
    "unnamed-address": "No host name was seen for {}.",
    "unlisted-host": "Nothing is known about the purpose of {}.",
    "inbound-internet": "It accepted a new kind of connection from the internet.",
    "large-upload": "It sent many times more than its baseline, or the default limit, allows.",
    "sweep": "It probed many addresses or ports.",
    "lock-violation": "A lock blocked the connection.",
    "upload": "It sent more than its baseline, or the default limit, allows.",
    "inbound-local": "It accepted a new kind of connection from the local network.",
    "first-listener": "A client has started to accept connections.",
    "shell-session": "A shell itself exchanged data with another computer.",
    "dns-tunnel": "Its DNS queries carry data.",
    "nxdomain-burst": "It looked up many domains that do not exist.",
    "following": "Its connections follow those of another application.",
    "new-periodic-destination": "It has started to poll a new destination.",
    "shorter-period": "A routine has become at least five times as frequent.",
    "new-script-destination": "A script whose destinations seldom change used a new one.",
    "periodic": "It connects repeatedly, at intervals within a fixed range.",
    "burst": "It opened at least a hundred connections to one destination within minutes.",
    "new-listener": "It listens on a new port.",
    "unusual-hours": "It was active at an hour when it is usually idle.",
    "stopped": "A routine is overdue.",
    "long-session": "It held a connection to {} open for at least 10 minutes.",
    "new-period": "It polls a known destination at an interval that had not been learned.",
    "new-destination": "The destination is new for it.",
    "new-service": "The port is new for it.",
    "typed": "The command was typed at a prompt.",
    "peer": "{} appears to be a peer of a call or of a peer-to-peer network.",
    "usual-storage": "{} is a storage service or a registry that it already uses.",
    "local-device": "An installed application contacted {} on the local network.",
    "development": "It was started by {}, an editor or a build tool.",
    "known-purpose": "{} has a routine purpose, such as updates or telemetry.",
    "known-network": "{} is in a network, or has an owner, that it already uses.",
    "own-vendor": "{} appears to be the program's own service.",
    "started-by-hand": "It was started at a prompt.",
    "familiar": "Another program has used {} for over a day.",
    "established": "The program has been in use for days.",
}
"""`{}` stands for the evidence's subject."""


class EvidenceText(NamedTuple):
    """The field names are public, in `findings --json`."""

    code: str
    family: str
    weight: int
    """What the item adds to the score. It is 0 if a stronger item of its family counts instead."""
    text: str

    def __str__(self) -> str:
        return f"{self.text} ({self.weight:+})" if self.weight else self.text


def format_evidence_item(evidence: Evidence) -> str:
    return SENTENCES_BY_CODE[evidence.code].format(evidence.subject)


def format_evidence(finding: Finding) -> tuple[EvidenceText, ...]:
    """Return the items that count, the heaviest first, and then the other items of weight 2 or more."""
    weights = weigh_evidence(finding.evidence)
    weights |= {item: 0 for item in finding.evidence if item not in weights and item.weight > 1}
    return tuple(
        EvidenceText(item.code, item.type.family, weight, format_evidence_item(item))
        for item, weight in weights.items()
    )
