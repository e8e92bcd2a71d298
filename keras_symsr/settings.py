"""Checks settings from keywords, flags or TOML against a dataclass, and names the one that is wrong."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from keras_symsr.errors import InputError


def _path(kind: type, value: Any) -> Path:
    return Path(value)


def checked[Settings](kind: type[Settings], given: Mapping[str, Any]) -> dict[str, Any]:
    """The values converted to the types of `kind`'s fields, and within their bounds."""
    types, result = get_type_hints(kind, include_extras=True), {}
    for key, value in given.items():
        if key not in types:
            nearest = difflib.get_close_matches(key, types, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"the settings are {', '.join(types)}"
            raise InputError(f"unknown setting {key!r}: {hint}")
        try:
            plain = os.fspath(value) if isinstance(value, os.PathLike) else value
            result[key] = msgspec.convert(plain, types[key], dec_hook=_path)
        except msgspec.ValidationError as error:
            raise InputError(f"{key} cannot be {value!r}: {str(error).replace('`', '')}") from error
    return result
