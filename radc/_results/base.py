"""Base classes and table helpers of the results."""

import abc
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from pandas import DataFrame

from radc._results.serialization import Json, convert_scalar, convert_value
from radc._typing import Alternative, Array, Range
from radc._validation import import_optional


class FrozenResult:
    """A result whose arrays are read-only, after construction and after unpickling."""

    def __post_init__(self) -> None:
        for field in vars(self).values():
            if isinstance(field, np.ndarray):
                field.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def to_dict(self) -> dict[str, Any]:
        """Return the public attributes, except the draws, in types that strict JSON accepts.

        Returns
        -------
        dict
            Arrays are lists, and a nested result is a dict. Non-finite numbers are None, and labels of a type that
            JSON lacks are strings. It is not a stored format: its keys follow the attributes of each release.

        Examples
        --------
        >>> import radc
        >>> radc.complexity([[1, 1], [1, 2]], axis=1).to_dict()["value"]
        0.25
        """
        properties = [name for name, member in vars(type(self)).items() if isinstance(member, property)]
        names = [name for name in (*vars(self), *properties) if not name.startswith("_") and name != "draws"]
        return {name: self._convert_attribute(name) for name in names}

    def _convert_attribute(self, name: str) -> Json:
        value = getattr(self, name)
        if name == "labels":
            return [convert_scalar(label) for label in value]
        if name == "label":  # a tuple is one label
            return convert_scalar(value)
        return value.to_dict() if isinstance(value, FrozenResult) else convert_value(value)


class ScalarResult(abc.ABC):
    """A result that converts to one number, and takes that number's format specs, as in ``f"{result:.3f}"``."""

    @abc.abstractmethod
    def __float__(self) -> float: ...

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else str(self)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GuaranteedResult(FrozenResult):
    """A result with a guarantee, and the conditions under which that holds."""

    method: str
    confidence_level: float
    alternative: Alternative
    value_range: Range | None
    assumption: str
    proved: bool
    notes: tuple[str, ...] = ()


def build_frame(labels: Sequence[Hashable], **columns: Array) -> DataFrame:
    pandas = import_optional("pandas", "pandas", "to_frame()")
    if isinstance(labels, range):
        index = pandas.Index(labels)
    else:  # tuples become levels only if they are all of one length
        lengths = {len(label) if isinstance(label, tuple) else 0 for label in labels}
        index = pandas.Index(list(labels), tupleize_cols=len(lengths) == 1 and lengths != {0})
    names = getattr(labels, "names", ())
    table: DataFrame = pandas.DataFrame(columns, index.set_names(names) if len(names) == index.nlevels else index)
    return table


def sort_rows_by_mean(means: Array, *, highest: bool) -> Array:
    """Return the row indices sorted by `means`, descending if `highest`. Functions with no points come last."""
    return np.argsort(-means if highest else means, kind="stable")


def build_n_observed_column(n_observed: Array, n_points: int) -> dict[str, Array]:
    """Return the column `n_observed` by name, or an empty dict if every function has all `n_points`."""
    return {"n_observed": n_observed} if (n_observed < n_points).any() else {}
