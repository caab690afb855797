"""A mask of zeros and ones for each object, as [N, H, W]."""

from __future__ import annotations

from .role import Role

INSTANCES = Role(
    "instances",
    ("instances",),
    resampling="nearest",
    is_annotation=True,
    per_object=True,
    side="partner",
)
