"""Stored configurations of earlier versions, as this version reads them."""

from collections.abc import Mapping
from typing import Any

from es.config.reading import merge

# By version: the keys that it added, with the values that all runs before it had. These never
# change, so a key's default may.
ADDED_KEYS: dict[int, dict[str, Any]] = {
    2: {"emulator": "auto"},
    3: {
        **dict.fromkeys(
            ("objective", "dimension", "descriptor", "hidden", "normalize_observations")
        ),
        "env_kwargs": {},
        "shared_start": False,
        "protocol": {
            "preset": "chrabaszcz",
            "full_action_space": False,
            "fire_presses": True,
            "mode": None,
            "difficulty": None,
            "observation": "pixels",
        },
        "training": {
            "reward": "raw",
            "step_penalty": 0.0,
            "end_on_life_loss": False,
            "max_steps": None,
            "sticky_actions": None,
        },
    },
    4: {"frozen_layers": 0},
    5: {
        "training": {"patience": None},
        "protocol": {"crop": True},
        "clip_observations": None,
        "scale_actions": False,
        "squash_actions": None,
    },
}
FORMAT_VERSION = max(ADDED_KEYS)
_FIRST_NEW_DEFAULTS = 5  # the first version whose keys have other values in some new runs
# The keys that some new runs set otherwise than those of a release did.
CHANGED_DEFAULTS = (
    *("protocol.crop", "clip_observations", "scale_actions"),
    *("descriptor", "settings.archive_size", "training.end_on_life_loss"),
)


def migrated(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's config.json, or its checkpoint's copy of that, with the keys that it lacks."""
    return merge(*ADDED_KEYS.values(), stored)


def earlier_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """For a file that states an earlier version, so that an old config.json repeats its run."""
    version = given.get("version")
    is_earlier = isinstance(version, int) and version < _FIRST_NEW_DEFAULTS
    return ADDED_KEYS[_FIRST_NEW_DEFAULTS] if is_earlier else {}
