"""Fail unless every module with a .pxd file was compiled. An installation ignores compiler errors."""

import importlib
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).parents[1]

for package in ("capture", "netappmine"):
    for pxd_path in (PROJECT_DIRECTORY / package).rglob("*.pxd"):
        module = importlib.import_module(".".join(pxd_path.relative_to(PROJECT_DIRECTORY).with_suffix("").parts))
        assert not module.__file__.endswith(".py"), f"{module.__name__} has a .pxd file, but was not compiled"
