# Sourced from the checkout's scripts. Makes .venv match a lock file: set_up run|dev
# PYTHON chooses the interpreter, and VENV the folder.
ROOT="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
VENV="${VENV:-$ROOT/.venv}"

find_python() {
    local name
    for name in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        if "$name" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "tensorshard needs Python 3.11 to 3.13. Install one, or set PYTHON to its path." >&2
    return 1
}

set_up() {
    local lock="$ROOT/requirements/$1.txt" stamp="$VENV/installed-$1" wanted python
    wanted="$ROOT $(cat "$lock" "$ROOT/pyproject.toml" "$ROOT/setup.py" "$ROOT/options/folders.py" | cksum)"
    if [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    echo "Setting up $VENV" >&2
    if [ ! -x "$VENV/bin/pip" ]; then
        python="$(find_python)"
        "$python" -m venv "$VENV" >&2
    fi
    # uv installs the locked set ten times faster than pip.
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check \
        "$(grep '^uv==' "$ROOT/requirements/dev.txt")" >&2
    "$VENV/bin/uv" pip install --quiet --python "$VENV" --compile-bytecode --requirement "$lock" >&2
    "$VENV/bin/uv" pip install --quiet --python "$VENV" --no-deps --editable "$ROOT" >&2
    "$VENV/bin/python" -m compileall -q "$ROOT"/*/ >&2 || true
    echo "$wanted" >"$stamp"
}
