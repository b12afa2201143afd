"""Write the user's catalog files."""

from netappmine.catalog.loading import get_user_directory
from netappmine.store.atomic_files import write_private_file


def write_user_file(section, text, file_name="local.toml"):
    """Return the file's path. This process's caches are not cleared."""
    path = get_user_directory() / section / file_name
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private_file(path, text)
    return path
