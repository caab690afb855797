#!/usr/bin/env bash
# Runs the named benchmarks, or all. They need Linux, 40 GB of disk and an idle machine.
set -euo pipefail
source "$(dirname "$0")/../scripts/set_up.sh"
set_up dev
exec "$VENV/bin/python" "$ROOT/benchmarks/suites.py" "$@"
