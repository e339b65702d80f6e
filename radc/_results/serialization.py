"""Conversion of a result's attributes to the types of strict JSON."""

import math
from collections.abc import Hashable

import numpy as np

type Json = bool | int | float | str | list[Json] | dict[str, Json] | None


def convert_scalar(value: Hashable) -> Json:
    """Return `value` as a JSON scalar: None if it is a non-finite number, and a string if JSON lacks its type."""
    match value:
        case None:
            return None
        case bool() | np.bool_():
            return bool(value)
        case int() | np.integer() if not isinstance(value, np.timedelta64):  # NumPy derives that from np.integer
            return int(value)
        case float() | np.floating():
            return float(value) if math.isfinite(value) else None
        case _:
            return str(value)


def convert_value(value: object) -> Json:
    """Return `value`, which is a scalar or else a tuple or an array of scalars, as JSON types."""
    if isinstance(value, np.ndarray):
        converted: Json = (np.where(np.isfinite(value), value, None) if value.dtype.kind == "f" else value).tolist()  # type: ignore[call-overload]
        return converted
    return [convert_scalar(item) for item in value] if isinstance(value, tuple) else convert_scalar(value)
