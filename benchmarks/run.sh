#!/usr/bin/env bash
# Runs the named benchmarks, or all. They need Linux, 40 GB of disk and an idle machine.
set -euo pipefail
source "$(dirname "$0")/../scripts/set_up.sh"
set_up dev

# The peers get an environment of their own. litdata needs PyTorch, whose CPU build will do:
# TORCH_INDEX_URL names an index that has it.
peers="$VENV/peers" wanted="$ROOT/benchmarks/peers.txt"
if ! cmp --silent "$wanted" "$peers/installed"; then
    echo "Setting up $peers" >&2
    "$VENV/bin/python" -m venv "$peers"
    "$peers/bin/pip" install --quiet --disable-pip-version-check \
        ${TORCH_INDEX_URL:+--index-url "$TORCH_INDEX_URL"} "$(grep '^torch==' "$wanted")" >&2
    "$VENV/bin/uv" pip install --quiet --python "$peers" --compile-bytecode --requirement "$wanted" >&2
    cp "$wanted" "$peers/installed"
fi
exec "$VENV/bin/python" "$ROOT/benchmarks/suites.py" "$@"
