"""The `tensorshard` command."""

from .command_line import main, run

__all__ = ["main", "run"]
