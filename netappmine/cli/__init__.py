"""The command line. `main` imports only the module of the command that runs, which keeps start-up fast."""

from netappmine.cli.main import main

__all__ = ["main"]
