"""Which applications' rules cover a process: its own, and those of the applications that started it."""

from collections.abc import Container, Iterable

from netappmine.attribution.desktop_entries import get_installation_directory
from netappmine.catalog.programs import get_program_class
from netappmine.model.applications import Application


def get_covering_applications(
    application: Application, ancestors: Iterable[Application], desktop_applications: Container[Application]
) -> tuple[Application, ...]:
    """Return `application`, and those of its `ancestors` (nearest first) whose rules it inherits.

    Nothing is inherited from a service manager or a scheduler, which starts processes for the user, nor across a
    separately installed desktop application, such as a browser that a link opens. A bare shell or a wrapper
    passes rules on, but a rule on it covers only its own sockets.
    """
    covering = [application]
    child = application
    for ancestor in ancestors:
        program_class = get_program_class(ancestor.base_name or ancestor.name)
        if program_class in ("supervisor", "scheduler"):
            break
        if child in desktop_applications and not _is_same_installation(child, ancestor):
            break
        if ancestor.key and program_class not in ("shell", "wrapper"):
            covering.append(ancestor)
        child = ancestor
    return tuple(dict.fromkeys(covering))


def _is_same_installation(first: Application, second: Application) -> bool:
    directory = get_installation_directory(first.path)
    return first.key == second.key or (directory is not None and directory == get_installation_directory(second.path))
