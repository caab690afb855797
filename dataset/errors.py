"""Errors meant for the user. Each carries the command's exit status."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from typing import Any


class TensorshardError(Exception):
    """The job failed for a reason that is neither the options nor the data.

    `summary` has the run's counts, if it got far enough to have any.
    """

    status = 1
    summary: Mapping[str, Any] | None = None


class StorageError(TensorshardError):
    """An object store kept failing. Not an OSError, so it is never taken for a bad file."""


class UsageError(TensorshardError, ValueError):
    """The options are wrong."""

    status = 2


class DataError(TensorshardError):
    """The data was refused or is damaged."""

    status = 3


class ConflictError(TensorshardError):
    """Another writer published first."""

    status = 4


class SampleError(Exception):
    """One sample cannot be stored. The run lists it and goes on.

    `cause` is a short phrase that groups like faults. `retry` marks a fault that can pass
    although the file stays the same.
    """

    def __init__(self, cause: str, reason: str, remedy: str, retry: bool = False) -> None:
        super().__init__(cause, reason, remedy, retry)
        self.cause = cause
        self.reason = reason
        self.remedy = remedy
        self.retry = retry

    def __str__(self) -> str:
        return f"{self.reason}. {self.remedy}"


class MissingExtraError(UsageError):
    """An optional library is not installed."""


def error_for(status: int, message: str) -> TensorshardError:
    """Rebuilds an error that crossed a process boundary as a status and a message."""
    kinds = {kind.status: kind for kind in (UsageError, DataError, ConflictError)}
    return kinds.get(status, TensorshardError)(message)


def from_os_error(error: OSError, place: str = "") -> TensorshardError:
    cause = os.strerror(error.errno) if error.errno else error
    where = error.filename or place
    return TensorshardError(f"{cause}{f': {where}' if where else ''}. Mend that, and run it again.")


def import_extra(module: str, extra: str) -> Any:
    """Imports an optional library, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{module} is not installed. In the tensorshard checkout, run: pip install '.[{extra}]'"
        ) from error
