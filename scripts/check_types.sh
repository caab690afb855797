#!/usr/bin/env bash
# Strict mypy on the source. It must see the checkout under the name that it is installed as.
set -euo pipefail
source "$(dirname "$0")/set_up.sh"
set_up dev
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
ln -s "$ROOT" "$scratch/tensorshard"
cd "$scratch"
packages=$("$VENV/bin/python" -c 'from tensorshard.options.folders import FOLDERS
print(*(f"tensorshard/{name}" for name in FOLDERS))')
"$VENV/bin/mypy" --config-file "$ROOT/pyproject.toml" --cache-dir "$ROOT/.mypy_cache" \
    --explicit-package-bases $packages
