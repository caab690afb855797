"""Bytes in, values out: one file for each picture or array format."""
