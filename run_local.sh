#!/usr/bin/env bash
# ./run_local.sh                    converts a generated sample, and reads it back
# ./run_local.sh SRC DST [options]  runs tensorshard convert
set -euo pipefail
source "$(dirname "$0")/scripts/set_up.sh"
set_up run

if [ $# -gt 0 ]; then
    exec "$VENV/bin/tensorshard" convert "$@"
fi

sample="$(mktemp -d)"
trap 'rm -rf "$sample"' EXIT
"$VENV/bin/python" "$ROOT/examples/make_shapes.py" "$sample/photos"
"$VENV/bin/tensorshard" convert "$sample/photos" "$sample/dataset" \
    --resize 64x64 --split train=80,val=20
TF_CPP_MIN_LOG_LEVEL=3 "$VENV/bin/python" "$ROOT/examples/read_back.py" "$sample/dataset" \
    2>"$sample/log" || { cat "$sample/log" >&2; exit 1; }
