"""The command line. Each file in `commands` is one command; algorithms live in the layers below."""

from outvote.cli.app import main

__all__ = ["main"]
