"""Sentences about a picture."""

from __future__ import annotations

from .role import Role

CAPTIONS = Role("captions", ("captions",), is_annotation=True, side="target")
