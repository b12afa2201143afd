"""Check the user's catalog files of all sections."""

from typing import get_args

from netappmine.catalog.destinations import load_destination_index
from netappmine.catalog.errors import CatalogError
from netappmine.catalog.loading import Section, get_catalog_errors, get_user_directory, list_toml_files
from netappmine.catalog.programs import load_program_index


def find_user_file_errors() -> list[CatalogError]:
    """Return an error for each user file that is not in use. The catalog is loaded only if there are user files."""
    directory = get_user_directory()
    if list_toml_files(directory / "destinations"):
        load_destination_index()
    if list_toml_files(directory / "programs"):
        load_program_index()
    message = f"expected in the subdirectory {' or '.join(get_args(Section))}"
    return [*get_catalog_errors(), *(CatalogError(path, None, message) for path in list_toml_files(directory))]


def format_skipped_file(error: CatalogError) -> str:
    return f"a catalog file is ignored: {error}"
