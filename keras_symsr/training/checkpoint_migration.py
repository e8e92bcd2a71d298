"""Checkpoints of format 1, which name neither their model's shape nor the preset that they started from."""

from typing import Any

from keras_symsr.presets.records import presets

# The SymSR presets of the release that wrote format 1: their fields, and their depth at x2, x3 and x4.
_FAMILIES = {
    "symsr_tiny": (["4a+4d"], (4, 3, 2)),
    "symsr_small": (["8+4a+4a"], (4, 4, 4)),
    "symsr_medium": (["8+4a+4a", "8+4a+4a+8+4a+4d"], (6, 6, 6)),
    "symsr_base": (["8+8+4a+4a+4a+4d"], (6, 6, 6)),
}


def from_version_1(header: dict[str, Any], start_from: str | None, origin: dict[str, Any]) -> dict[str, Any]:
    """The header in format 2, given the start and the origin of the run that is to resume it."""
    identity, preset = header["identity"], presets().get(start_from or "")
    if preset and identity["start_from"]:
        identity = identity | {"start_from": preset.name}
    if origin.get("architecture") == "symsr":
        shape = origin["shape"] | {"stem": 5, "gated": False}
        if preset and preset.family in _FAMILIES:
            fields, depths = _FAMILIES[preset.family]
            shape |= {"fields": fields, "depth": depths[preset.scale - 2], "head": 3} | identity["shape"]
        origin = origin | {"shape": shape}
    return header | {"identity": identity, "origin": origin}
