"""A script that answers each dtype and shape with its `tf.io.serialize_tensor` header.

See `tensor_headers`. It exits when its parent closes the pipe or leaves it idle.
"""

import functools
import gc
import os
import pickle
import select
import sys

IDLE_SECONDS = 60


@functools.lru_cache(maxsize=1024)
def header_of(dtype: str, shape: tuple[int, ...]) -> bytes:
    """Also for callers that have TensorFlow loaded anyway."""
    import numpy as np
    import tensorflow as tf

    zeros = np.zeros(shape, dtype)
    serialized: bytes = tf.io.serialize_tensor(zeros).numpy()
    return serialized[: len(serialized) - zeros.nbytes]


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Collecting during the import, and loading these optional parts, cost a third of it.
    gc.disable()
    sys.modules.update(dict.fromkeys(["keras", "tf_keras", "pandas", "scipy", "h5py", "jax"]))  # type: ignore[arg-type]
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
