"""Checks of a whole version, which see what no single file shows."""
