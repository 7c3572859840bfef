"""Starting TensorFlow. Importing this module does not import it."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from es.core import extras


def require_tensorflow() -> None:
    extras.require("tensorflow", "This network, back end or optimizer")


def prepare_environment(trains: bool = False) -> None:
    """Settings that TensorFlow reads once: call this before any code that may import it."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN is on by default for some processors only, and changes the rounding. It is worth
    # that only for gradients, which it makes nearly twice as fast.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(trains)))
    os.environ.update(
        CUDA_VISIBLE_DEVICES="-1",
        KERAS_BACKEND="tensorflow",
        TF_NUM_INTEROP_THREADS="1",
        TF_NUM_INTRAOP_THREADS="1",
    )


@functools.cache
def import_tensorflow() -> Any:
    """TensorFlow, quiet and on one CPU thread, unless the caller's program started it already."""
    prepare_environment()
    with _without_standard_error():  # oneDNN announces itself, whatever the log level
        import tensorflow as tf

    with contextlib.suppress(RuntimeError):  # raised once it has run anything
        tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.set_visible_devices([], "GPU")
    return tf


def graph_of(function: Callable[..., Any], examples: Sequence[Any]) -> Any:
    """From arrays like these, with any number of rows, to the list of the function's results.

    It runs in the caller's thread, and reads aligned arrays in place. The public ways to call a
    graph spend longer on their arguments than a small network's gradient takes.
    """
    tf = import_tensorflow()
    from tensorflow.core.protobuf.config_pb2 import CallableOptions, ConfigProto

    with tf.Graph().as_default(), tf.device("CPU"):
        given = [
            tf.compat.v1.placeholder(a.dtype, [None, *a.shape[1:]][: a.ndim]) for a in examples
        ]
        results = tf.nest.flatten(function(*given))
        threads = {"inter_op_parallelism_threads": -1, "intra_op_parallelism_threads": 1}
        session = tf.compat.v1.Session(config=ConfigProto(device_count={"GPU": 0}, **threads))
    options = CallableOptions(feed=[x.name for x in given], fetch=[x.name for x in results])
    return session._make_callable_from_options(options)


@contextlib.contextmanager
def _without_standard_error() -> Iterator[None]:
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
