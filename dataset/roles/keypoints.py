"""Each object's points, as [N, K, 3]: y and x in 0..1, and visibility."""

from __future__ import annotations

from .role import Role

KEYPOINTS = Role("key points", ("keypoints",), is_annotation=True, per_object=True, side="partner")
