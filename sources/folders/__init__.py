"""Folders and globs that list samples."""
