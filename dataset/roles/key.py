"""The name of a record."""

from .role import Role

KEY = Role("key", ("key",), side=None)


# What an evaluation needs to know a picture by.
IDENTITY = Role("identity", ("image_id", "original_size"), is_annotation=True, side=None)
