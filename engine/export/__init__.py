"""Writes a version in another tool's layout."""
