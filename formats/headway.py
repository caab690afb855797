"""Lets a decoder say that it is getting on, so that the time limit starts anew."""

from __future__ import annotations

from collections.abc import Callable

_listeners: list[Callable[[], None]] = []


def note_headway() -> None:
    """Only for a step through a file, since that must come to an end."""
    for listener in _listeners:
        listener()


def on_headway(listener: Callable[[], None]) -> None:
    _listeners.append(listener)
