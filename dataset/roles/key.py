"""The name of a record."""

from .role import Role

KEY = Role("key", ("key",), side=None)
