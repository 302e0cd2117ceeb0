"""The command line. Nothing heavy is imported until a command runs, so that help comes at once."""

from daskresample.cli.commands import main

__all__ = ["main"]
