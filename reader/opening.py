"""Opens one or several datasets."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ..dataset.errors import UsageError
from ..dataset.folder import DatasetFolder
from ..dataset.storage import Storage, is_remote, locate
from .cache import CachedFolder, CacheDirectory, CachedVersion, prepare_cache
from .choosing import checked_weights
from .dataset import Dataset
from .opened_version import OpenedVersion

PathLike = str | os.PathLike[str]


def open_dataset(
    path: PathLike | Sequence[PathLike],
    version: int | str | Sequence[int | str | None] | None = None,
    *,
    classes: Sequence[str] | None = None,
    weights: Sequence[float] | None = None,
    storage: Storage | None = None,
    cache: PathLike | None = None,
    cache_size: int | str | None = None,
) -> Dataset:
    """Opens a dataset for reading, and returns a `Dataset`.

    - `path` is a local folder or a `gs://` or `s3://` address. A list of paths is read as one
      dataset.
    - `version` is a version's number or tag, or a list with one for each path. The default is the
      latest version.
    - `classes` is the list of names that the labels will index. Without it, the class lists of
      several datasets are merged by name.
    - `weights` gives each dataset's share of a training epoch.
    - `storage` is a `Storage` with your own settings for S3.
    - `cache` is a local folder that keeps copies of a bucket's shards.
    - `cache_size` limits that folder, as in "100GB". The default is half of the free disk space.

    >>> data = open_dataset("out/photos")
    >>> data.classes
    ['cat', 'dog']
    >>> open_dataset("out/photos", version=1, classes=["dog", "cat"]).classes
    ['dog', 'cat']
    """
    directory = CacheDirectory.of(cache, cache_size)
    paths = [path] if isinstance(path, (str, os.PathLike)) else list(path)
    versions: Sequence[Any] = [version] * len(paths)
    if isinstance(version, Sequence) and not isinstance(version, str):
        versions = version
    if not paths or len(versions) != len(paths):
        raise UsageError("Give at least one path, and either one version or one for each path.")
    folders = [DatasetFolder(locate(each), storage or Storage()) for each in paths]
    # This comes first, so that erased shards go even if the version asked for has.
    for folder in folders:
        if directory and is_remote(folder.root):
            prepare_cache(directory, folder)
    manifests = [folder.manifest(each) for folder, each in zip(folders, versions, strict=True)]
    found = list(dict.fromkeys(name for manifest in manifests for name in manifest.classes))
    names = found if classes is None else list(classes)
    if len(set(names)) < len(names):
        raise UsageError("`classes` names a class twice.")
    members = [OpenedVersion.of(*each, names) for each in zip(folders, manifests, strict=True)]
    if directory:
        members = [_with_cache(member, directory) for member in members]
    shares = None if weights is None else checked_weights(weights, len(members))
    return Dataset(members, names, shares)


def _with_cache(member: OpenedVersion, directory: CacheDirectory) -> OpenedVersion:
    if not is_remote((folder := member.folder).root):
        return member
    cache = CachedVersion(directory, folder, member.manifest)
    return member._replace(folder=CachedFolder(folder.root, folder.storage, cache=cache))
