"""A class index for each pixel or voxel."""

from .role import Role

MASK = Role("mask", ("mask",), resampling="nearest", is_annotation=True, side="target")
