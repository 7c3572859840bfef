"""The C kernel, `_native`, which an install without a compiler lacks."""

import functools
import importlib


@functools.cache
def why_missing() -> str | None:
    """Why the kernel cannot be used, with the remedy; None if it can."""
    try:
        importlib.import_module("es.kernel._native")
    except ModuleNotFoundError:
        cause = "the C kernel was not built for this copy of es"
    except ImportError as error:
        cause = f"the C kernel does not load ({error})"
    else:
        return None
    return (
        f"{cause}. Install a C compiler and Python's headers, then install es again"
        " (in a checkout: pip install -e .)"
    )


def best_path() -> str | None:
    """The fastest kernel path on this processor, or None without the kernel."""
    if why_missing():
        return None
    from es.kernel import _native

    return _native.paths()[0]
