"""Installs each source folder X as tensorshard.X, so none can clash with a user's own module."""

from runpy import run_path

from setuptools import find_packages, setup

FOLDERS = run_path("options/folders.py")["FOLDERS"]

setup(
    packages=[
        f"tensorshard.{package}"
        for package in find_packages(include=[*FOLDERS, *(f"{name}.*" for name in FOLDERS)])
    ],
    package_dir={f"tensorshard.{name}": name for name in FOLDERS},
    package_data={"": ["py.typed", "*.jinja", "*.css", "*.js"]},
)
