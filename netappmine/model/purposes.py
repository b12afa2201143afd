"""The purposes that a destination can have, with their groups and the consequences of blocking them."""

from typing import Literal, NamedTuple

Purpose = Literal[
    "updates",
    "packages",
    "certificates",
    "time",
    "connectivity",
    "dns",
    "safety",
    "content",
    "communication",
    "sync",
    "sign-in",
    "push",
    "telemetry",
    "ads",
    "tunnel",
    "file-sharing",
    "ip-lookup",
    "remote-control",
    "dynamic-dns",
    "mining",
]
PurposeGroup = Literal["maintenance", "function", "tracking", "abusable"]
"""`function` is the application's own job. `abusable` services are legitimate, but malware commonly uses them."""


class PurposeInfo(NamedTuple):
    group: PurposeGroup
    label: str
    """Capitalized, as at the start of a sentence."""
    if_blocked: str
    """What breaks if the purpose is blocked: a sentence without its final period. A catalog entry may have its own."""


PURPOSES: dict[Purpose, PurposeInfo] = {
    "updates": PurposeInfo("maintenance", "Updates", "Software gets no updates, including security fixes"),
    "packages": PurposeInfo("maintenance", "Packages", "Packages, extensions and images cannot be installed"),
    "certificates": PurposeInfo(
        "maintenance", "Certificates", "Revoked certificates may be trusted, and secure connections may stall or fail"
    ),
    "time": PurposeInfo("maintenance", "Time", "The clock drifts, which eventually breaks sign-in and TLS"),
    "connectivity": PurposeInfo(
        "maintenance", "Connectivity check", "The network may be shown as offline, and captive portals go undetected"
    ),
    "dns": PurposeInfo("maintenance", "DNS", "Host names do not resolve, so nearly all connections fail"),
    "safety": PurposeInfo("maintenance", "Safety check", "Warnings about malicious sites and files stop"),
    "content": PurposeInfo("function", "Content", "Sites, media and online features do not load"),
    "communication": PurposeInfo("function", "Communication", "Messages, mail and calls fail"),
    "sync": PurposeInfo("function", "Sync", "Files and settings are no longer synchronized or backed up"),
    "sign-in": PurposeInfo("function", "Sign-in", "Signing in fails, and existing sessions expire"),
    "push": PurposeInfo("function", "Push notifications", "Notifications arrive late or not at all"),
    "telemetry": PurposeInfo(
        "tracking", "Telemetry", "Usually nothing visible breaks; vendors get no usage data or crash reports"
    ),
    "ads": PurposeInfo(
        "tracking", "Advertising", "Ads and sponsored links do not load, and some ad-funded sites refuse to work"
    ),
    "tunnel": PurposeInfo("abusable", "Tunnel", "Tunnels, and the services published through them, are unreachable"),
    "file-sharing": PurposeInfo("abusable", "File sharing", "Pastes, anonymous uploads and webhooks fail"),
    "ip-lookup": PurposeInfo("abusable", "IP lookup", "Programs cannot find their public address or its location"),
    "remote-control": PurposeInfo("abusable", "Remote control", "Remote desktop and support sessions fail"),
    "dynamic-dns": PurposeInfo("abusable", "Dynamic DNS", "Hosts with dynamic DNS names are unreachable"),
    "mining": PurposeInfo("abusable", "Mining", "Cryptocurrency miners cannot reach their pools"),
}
"""In display order."""


def get_group_purposes(group: PurposeGroup) -> tuple[Purpose, ...]:
    return tuple(purpose for purpose, info in PURPOSES.items() if info.group == group)
