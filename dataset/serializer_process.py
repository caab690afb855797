"""A script that answers each dtype and shape with its `tf.io.serialize_tensor` header.

See `tensor_headers`. It exits when its parent closes the pipe or leaves it idle.
"""

import functools
import gc
import importlib.util
import os
import pickle
import select
import sys

IDLE_SECONDS = 60


@functools.lru_cache(maxsize=1024)
def header_of(dtype: str, shape: tuple[int, ...]) -> bytes:
    """Also for callers that have TensorFlow loaded anyway."""
    import numpy as np

    # `tf.constant` and `tf.io.serialize_tensor` are other names for these.
    from tensorflow.python.framework.constant_op import constant
    from tensorflow.python.ops.io_ops import serialize_tensor

    zeros = np.zeros(shape, dtype)
    serialized: bytes = serialize_tensor(constant(zeros)).numpy()
    return serialized[: len(serialized) - zeros.nbytes]


def _load_core_of_tensorflow() -> None:
    """The package's own module would import all of its API, which takes three times as long."""
    spec = importlib.util.find_spec("tensorflow")
    assert spec, "TensorFlow is not installed"
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("tensorflow.python.framework.ops").enable_eager_execution()


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gc.disable()
    _load_core_of_tensorflow()
    header_of("uint8", (1,))
    gc.freeze()
    gc.enable()

    while select.select([sys.stdin], [], [], IDLE_SECONDS)[0] and sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(
            [header_of(*tensor_type) for tensor_type in pickle.load(sys.stdin.buffer)], answers
        )
        answers.flush()


if __name__ == "__main__":
    # The modules beside this script must not shadow what TensorFlow imports.
    sys.path = [path for path in sys.path if path != os.path.dirname(os.path.realpath(__file__))]
    serve()
    os._exit(0)
