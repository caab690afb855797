"""Runs one command line, and turns its errors into a message and an exit status."""

from __future__ import annotations

import importlib
import json
import logging
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from ...dataset.errors import STOPPED, TensorshardError, from_os_error
from ...dataset.scratch import remove_process_scratch
from ...dataset.tensor_headers import TENSOR_HEADERS
from ...engine.workers.allocator import tune_memory
from ...options.folders import installed_folders
from ..runners.lean_import import LeanImport
from .console import say
from .grammar import parse_arguments


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one `tensorshard` command in this process, and returns its exit status.

    `argv` holds the words after `tensorshard`. The default is this process's own arguments.

    >>> from tensorshard.pipeline.cli import main
    >>> main(["verify", "out/photos"])  # doctest: +ELLIPSIS
    V...
    0
    """
    arguments = list(sys.argv[1:] if argv is None else argv)
    verbose = "--verbose" in arguments
    try:
        options = parse_arguments(arguments)
        from . import commands

        command = importlib.import_module(f"{commands.__name__}.{options.command}")
        return int(command.run(options))
    except KeyboardInterrupt as interrupt:
        error = TensorshardError(STOPPED)
        error.summary = getattr(interrupt, "summary", None)
    except BrokenPipeError:
        return 1
    except (TensorshardError, OSError) as caught:
        error = caught if isinstance(caught, TensorshardError) else from_os_error(caught)
        if verbose:
            traceback.print_exc()
    say(f"tensorshard: {error}", sys.stderr)
    if "--json" in arguments:
        from ...engine.core.summary import Summary

        summary = Summary()
        summary.fail(error)
        fields = {**summary, **(error.summary or {}), "status": error.status, "error": str(error)}
        print(json.dumps(fields))
    return error.status


def run() -> NoReturn:
    """Runs the command in `sys.argv`, and ends the process with its exit status.

    This is the entry point of the `tensorshard` program. It also sets up logging, signals and
    memory for the whole process, so call `main` if your program should go on afterwards.

    >>> import subprocess, sys
    >>> script = "from tensorshard.pipeline.cli import run; run()"
    >>> subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True).returncode
    0
    """
    if "--verbose" in sys.argv:
        logging.basicConfig(level=logging.INFO)
    else:
        _silence_libraries()
    # Only the reader's user should claim a GPU. One BLAS thread spares each import a pool.
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    tune_memory()
    # A worker is idle while the thread that feeds it waits for the interpreter.
    sys.setswitchinterval(0.0005)
    LeanImport.is_allowed = True
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = main()
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        status = 1
    sys.stderr.flush()
    TENSOR_HEADERS.stop()
    remove_process_scratch()
    # Tearing down the interpreter is slow with Beam loaded, and can crash with TFT.
    os._exit(status)


def _silence_libraries() -> None:
    def show_own_warnings(message: Any, _category: Any, filename: str, *_: Any) -> None:
        if os.path.realpath(filename).startswith(own_folders):
            say(f"tensorshard: {message}", sys.stderr)

    own_folders = installed_folders()
    warnings.showwarning = show_own_warnings  # type: ignore[assignment]
    logging.basicConfig(handlers=[logging.NullHandler()])
    logging.disable(logging.ERROR)
    for name, value in (("TF_CPP_MIN_LOG_LEVEL", "3"), ("GRPC_VERBOSITY", "NONE")):
        os.environ.setdefault(name, value)
