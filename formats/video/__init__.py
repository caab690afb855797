"""Reads video with PyAV."""
