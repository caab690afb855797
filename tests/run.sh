#!/usr/bin/env bash
# Installs what the tests need and runs them. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/../scripts/set_up.sh"
set_up dev

cd "$ROOT"
exec "$VENV/bin/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
