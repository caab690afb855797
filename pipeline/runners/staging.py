"""Packs the running tensorshard as a wheel for a runner's workers.

An installed package has no setup.py to hand to Beam, so the wheel is made from the files in
use. It pins each library to the version here, and the workers then decode exactly alike.
"""

from __future__ import annotations

import base64
import hashlib
import importlib
import importlib.metadata
import os
import zipfile
from collections.abc import Collection
from pathlib import Path

from packaging.requirements import Requirement

from ...formats.registry import FORMATS
from ...options.folders import FOLDERS

_STORAGE_EXTRAS = {"gs": "gcp", "s3": "s3"}
# The launcher cannot know every format in the source, so those that it can read go along.
_FORMAT_EXTRAS = sorted({each.extra for each in FORMATS if each.extra})


def build_wheel(folder: str, schemes: Collection[str]) -> str:
    version = importlib.metadata.version("tensorshard")
    info = f"tensorshard-{version}.dist-info"
    files = {}
    for name in FOLDERS:
        root = Path(importlib.import_module(f"tensorshard.{name}").__path__[0])
        for path in sorted(root.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                files[f"tensorshard/{name}/{path.relative_to(root).as_posix()}"] = path.read_bytes()
    requirements = _pinned_requirements([*(_STORAGE_EXTRAS[s] for s in schemes), *_FORMAT_EXTRAS])
    metadata = ["Metadata-Version: 2.1", "Name: tensorshard", f"Version: {version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requirements]
    files[f"{info}/METADATA"] = "\n".join([*metadata, ""]).encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = [f"{name},sha256={_digest(data)},{len(data)}" for name, data in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()

    wheel = os.path.join(folder, f"tensorshard-{version}-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return wheel


def _pinned_requirements(extras: list[str]) -> list[str]:
    pins = set()
    for requirement in map(Requirement, importlib.metadata.requires("tensorshard") or []):
        marker = requirement.marker
        if marker and not any(marker.evaluate({"extra": extra}) for extra in extras):
            continue
        try:
            version = importlib.metadata.version(requirement.name)
        except importlib.metadata.PackageNotFoundError:
            continue
        options = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
        pins.add(f"{requirement.name}{options}=={version.partition('+')[0]}")
    return sorted(pins)


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
