#!/usr/bin/env bash
# Rewrites the lock files from pyproject.toml. Pass --upgrade to move to newer versions.
set -euo pipefail
cd "$(dirname "$0")/.."
compile=(.venv/bin/uv pip compile pyproject.toml --quiet --universal --python-version 3.11
    --no-header --no-annotate --extra heic --extra hdf5 --extra science --extra medical
    --extra geo --extra media --extra gcp --extra s3 "$@")
"${compile[@]}" --extra dask --group dev --output-file requirements/dev.txt
"${compile[@]}" --constraint requirements/dev.txt --output-file requirements/run.txt
