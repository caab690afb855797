"""Keeps S3 keys out of whatever is pickled into a graph. That carries only a name for them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

SECRET_SETTINGS = frozenset({"aws_access_key_id", "aws_secret_access_key", "aws_session_token"})
Settings = Mapping[str, Any]

_known: dict[str, Settings] = {}
# Where a process that was never told them looks, such as a Beam worker in its pipeline's options.
FALLBACKS: list[Callable[[], Settings]] = []


def remember_secrets(secrets: Settings, name: str | None = None) -> str:
    name = name or next(
        (known for known, kept in _known.items() if kept == secrets), os.urandom(8).hex()
    )
    _known[name] = dict(secrets)
    return name


def secrets_named(name: str) -> Settings:
    """Empty if none are to be had, which leaves it to boto3's usual places."""
    if name and name not in _known:
        _known[name] = next(filter(None, (find() for find in FALLBACKS)), {})
    return _known.get(name, {})
