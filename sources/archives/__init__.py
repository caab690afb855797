"""Zip and tar files, and files that hold samples as rows, read as folders."""
