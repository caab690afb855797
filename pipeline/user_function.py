"""The function that --preprocessing names: its file, its identity and its errors."""

from __future__ import annotations

import dataclasses
import inspect
import linecache
import sys
import traceback
import types
from collections.abc import Iterable, Mapping
from typing import Any

from ..dataset.errors import DataError, TensorshardError, UsageError
from ..dataset.manifest import Shard
from ..dataset.storage import Storage, locate, parent
from ..formats.text import read_text
from ..options.folders import installed_folders
from ..sources.fingerprint import short_hash

_MODULE = "tensorshard_user_preprocessing"


@dataclasses.dataclass(frozen=True)
class FunctionInFile:
    """Carries the file's text, so that workers need no copy of it."""

    path: str
    name: str
    source: str

    @classmethod
    def read(cls, reference: str, storage: Storage) -> FunctionInFile:
        path, _, name = reference.rpartition(":")
        if not path or not name.isidentifier():
            raise UsageError(f"--preprocessing needs FILE:FUNCTION, not {reference!r}.")
        try:
            return cls(locate(path), name, read_text(storage, locate(path)))
        except DataError as error:
            raise UsageError(f"--preprocessing: {error}") from error

    def __call__(self, inputs: dict[str, Any]) -> Mapping[str, Any]:
        module = sys.modules.get(_MODULE)
        if module is None or vars(module).get("__origin__") != self:
            module = self._run_file()
        function = vars(module).get(self.name)
        if not callable(function):
            raise UsageError(f"{self.path} defines no function {self.name}.")
        outputs: Mapping[str, Any] = function(inputs)
        return outputs

    def _run_file(self) -> types.ModuleType:
        module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
        module.__file__ = self.path
        linecache.cache[self.path] = (
            len(self.source),
            None,
            self.source.splitlines(True),
            self.path,
        )
        # As for a script, the modules beside the file can be imported.
        if parent(self.path) not in sys.path:
            sys.path.append(parent(self.path))
        exec(compile(self.source, self.path, "exec"), vars(module))
        vars(module)["__origin__"] = self
        return module


def recipe_of(function: Any, graph_text: str, training: Iterable[Shard]) -> str:
    """A hash of what a fit depends on. The graph alone would miss its analyzers' settings."""
    parts = [graph_text, *(shard.checksum for shard in training)]
    try:
        used = inspect.getclosurevars(function)
        values = {**used.globals, **used.nonlocals}
        parts += [inspect.getsource(function), repr(function.__defaults__)]
        parts += [
            inspect.getsource(v) if inspect.isfunction(v) else repr(v) for v in values.values()
        ]
    except (TypeError, OSError, ValueError):
        # Our own callables say all in their repr. Another's holds an address, and so never matches.
        parts.append(repr(function))
    return short_hash(repr(parts))


def function_failed(error: Exception) -> TensorshardError:
    """The function's own error, with only the user's own lines of the traceback."""
    libraries = (
        *installed_folders(),
        sys.base_prefix,
        sys.prefix,
    )
    frames = traceback.extract_tb(error.__traceback__)
    lines = traceback.format_list([f for f in frames if not f.filename.startswith(libraries)])
    lines += traceback.format_exception_only(error)
    return TensorshardError(f"The preprocessing function failed:\n{''.join(lines).rstrip()}")
