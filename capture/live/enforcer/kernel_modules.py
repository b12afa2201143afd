"""Find which of the kernel modules that the enforcer needs are not installed."""

import platform
import re
from pathlib import Path

REQUIRED_MODULES = (
    "nf_tables",
    "nfnetlink_queue",
    "nft_compat",
    "nft_reject_ipv4",
    "nft_reject_ipv6",
    "xt_NFQUEUE",
    "xt_bpf",
)


def find_missing_modules(modules_directory: Path | None = None) -> list[str]:
    """Return the missing `REQUIRED_MODULES`, or an empty list if there is no module index, as in a container."""
    directory = modules_directory or Path("/lib/modules", platform.release())
    try:
        index = (directory / "modules.builtin").read_text() + (directory / "modules.dep").read_text()
    except OSError:
        return []
    installed = set(re.findall(r"([^/\s]+)\.ko", index))
    return [module for module in REQUIRED_MODULES if module not in installed]


def format_netfilter_error(error: OSError) -> str:
    """Return the cause of `error`, which creating the queue or the tables has raised."""
    if missing_modules := find_missing_modules():
        return format_missing_modules(missing_modules)
    return f"netfilter refused the tables ({error.strerror}); they need Linux 5.13 with {', '.join(REQUIRED_MODULES)}"


def format_missing_modules(modules: list[str]) -> str:
    return f"the kernel lacks the modules {', '.join(modules)}; Fedora and RHEL have them in kernel-modules-extra"
