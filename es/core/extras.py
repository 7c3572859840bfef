"""Optional packages, and the extras of es that install them."""

import importlib.util
import os

from es.core.errors import UsageError

# By the name that is imported. pyproject.toml lists each extra's packages.
EXTRAS = {
    "tensorflow": "tensorflow",
    "keras": "tensorflow",
    "onnx": "onnx",
    "mujoco": "mujoco",
}
# Names a file in which to note a missing extra. run.sh then installs that, and tries again.
NOTE_VARIABLE = "ES_MISSING_EXTRAS"


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def require(module: str, user: str) -> None:
    """Refuse if the module is missing. `user` is what needs it, and starts the message."""
    if is_installed(module):
        return
    extra = EXTRAS[module]
    if note := os.environ.get(NOTE_VARIABLE):
        with open(note, "a", encoding="utf-8") as file:  # several ranks may write
            file.write(f"{extra}\n")
    raise UsageError(
        f"{user} needs {module}, which is not installed. Run: pip install 'es-atari[{extra}]'"
    ) from None


def require_cause(error: BaseException | None, user: str) -> None:
    """`require` the optional module, if any, that another package's code failed to import."""
    if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
        require(error.name, user)
