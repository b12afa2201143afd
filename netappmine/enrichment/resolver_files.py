"""Read how the system resolves names, from resolv.conf(5) and hosts(5)."""

from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from capture.live.run.messages import RunPolicy

MAX_HOSTS = 10_000
ETC_DIRECTORY = Path("/etc")


def read_resolver_ips(etc_directory: Path = ETC_DIRECTORY) -> tuple[str, ...]:
    return tuple(
        address
        for keyword, *values in _iter_lines(etc_directory / "resolv.conf")
        if keyword == "nameserver" and values and (address := _parse_address(values[0]))
    )


def read_run_policy(allowed: tuple[str, ...] | None, etc_directory: Path = ETC_DIRECTORY) -> RunPolicy:
    search_domains: list[str] = []
    for keyword, *values in _iter_lines(etc_directory / "resolv.conf"):
        if keyword in ("search", "domain"):  # the last of these lines applies
            search_domains = [domain for value in values if (domain := value.strip("."))]
    hosts = [
        (address, name.removesuffix("."))
        for address_text, *names in _iter_lines(etc_directory / "hosts")
        # Blocklists map names to these addresses. A port of this computer is shown as `localhost:PORT`.
        if not address_text.startswith(("127.", "0.0.0.0")) and address_text not in ("::", "::1")
        if (address := _parse_address(address_text))
        for name in names
    ]
    return RunPolicy(allowed, read_resolver_ips(etc_directory), tuple(search_domains), tuple(hosts[:MAX_HOSTS]))


def _iter_lines(path: Path) -> Iterator[list[str]]:
    """Yield the lowercase words of each line that has any. An unreadable file has no lines."""
    with suppress(OSError):
        for line in path.read_text(errors="replace").lower().splitlines():
            if words := line.partition("#")[0].split():
                yield words


def _parse_address(text: str) -> str | None:
    try:
        return str(ip_address(text.partition("%")[0]))
    except ValueError:
        return None
