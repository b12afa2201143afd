"""The labels under which rosters list applications, and the other names by which the user can refer to one."""

from collections import Counter

from netappmine.attribution.grouping import find_script_package
from netappmine.model.app_aliases import AppAlias, AppAliases


def build_labels(aliases: AppAliases) -> dict[str, str]:
    """Return a distinct label for each application, by name. A script is labeled as in `install.js (esbuild)`."""
    labels = {name: _build_label(alias) for name, alias in aliases.by_name.items()}
    label_counts = Counter(labels.values())
    return {
        name: label if label_counts[label] == 1 and label not in aliases.by_name else name
        for name, label in labels.items()
    }


def build_names_by_synonym(aliases: AppAliases) -> dict[str, str]:
    """Return each application's current name, by its label and by its original name."""
    names_by_label = {label: name for name, label in build_labels(aliases).items()}
    return names_by_label | {alias.original_name: name for name, alias in aliases.by_name.items()}


def _build_label(alias: AppAlias) -> str:
    package = None if alias.display_name else find_script_package(alias.path)
    short_name = alias.name.partition(" (")[0]  # without the suffix that makes the stored name unique
    return f"{short_name} ({package})" if package and package != short_name.partition("/")[0] else alias.name
