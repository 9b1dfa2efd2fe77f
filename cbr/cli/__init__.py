"""The command line."""

from cbr.cli.program import main

__all__ = ["main"]
