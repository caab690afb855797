"""Readers of array files and medical volumes."""
