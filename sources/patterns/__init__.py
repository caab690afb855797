"""Patterns: which files are samples, and what their names say."""
