"""Pixels, as [H, W, C]."""

from .role import Role

PICTURE = Role("picture", ("image",), resampling="smooth", casting="rescale")
