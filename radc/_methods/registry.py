"""The registry of methods, and the selection of one for a call.

A public function accepts the methods that satisfy one of the predicates here, and `bounds` accepts all of them. The
predicates test one attribute, since `isinstance` with a protocol is slow enough to affect small calls.
"""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import TypeGuard, cast

from radc._methods.fixed_list import sign_flip, union
from radc._methods.fixed_list.protocol import FixedListMethod
from radc._methods.options import BoundOptions
from radc._methods.protocols import Method, ProvedMethod
from radc._methods.whole_class import combined, counting, mcdiarmid, rademacher
from radc._validation import check_choice

METHODS: dict[str, ProvedMethod | FixedListMethod] = {
    "auto": combined,  # For a whole class. `resolve_method_name` handles the other cases.
    "rademacher": rademacher,
    "counting": counting,
    "mcdiarmid": mcdiarmid,
    "union": union,
    "sign-flip": sign_flip,
}


def is_proved(method: Method) -> TypeGuard[ProvedMethod]:
    """Return whether `max_deviation` and `excess_risk` accept `method`."""
    return method.PROVED


def is_fixed_list(method: Method) -> TypeGuard[FixedListMethod]:
    """Return whether `best_of` and `beats` accept `method`. If so, it is invalid for a whole class."""
    return hasattr(method, "build_tests")


def is_streamable(method: Method) -> TypeGuard[ProvedMethod]:
    """Return whether `Stream`, which accumulates only the signed complexity, accepts `method`."""
    objective = method.REQUIRED_OBJECTIVE
    return method.PROVED and (objective is None or not objective.absolute)


def filter_methods[M: Method](predicate: Callable[[Method], TypeGuard[M]]) -> dict[str, M]:
    """Return the entries of METHODS that satisfy `predicate`."""
    return {name: method for name, method in METHODS.items() if predicate(method)}


def select_method[M: Method](methods: Mapping[str, M], options: BoundOptions, n_points: int) -> M:
    """Return the entry of `methods` that `options` selects, after validating `options` and `n_points` for it."""
    name = resolve_method_name(methods, options)
    method = methods[name]
    _check_applicability(name, method, options)
    method.validate_options(options, n_points)
    return method


def select_complexity_method(options: BoundOptions, n_points: int) -> ModuleType:
    """Return the method for an implicit class, which has a complexity but no rows to count or to test.

    The module defines the two `*_from_complexity` functions of `ProvedMethod`, which a protocol cannot declare.
    """
    methods = filter_methods(is_proved)
    check_choice("method", options.method, methods)
    name = rademacher.NAME if options.method == "auto" else options.method
    if not hasattr(methods[name], "compute_deviation_from_complexity"):
        exception = ", or max_deviation of thresholds, stumps or intervals" if name == counting.NAME else ""
        raise ValueError(
            f"method={name!r} needs the matrix itself{exception}: for this Complexity or built-in class, use the "
            "default method"
        )
    return cast(ModuleType, select_method(methods, options._replace(method=name), n_points))


def select_count_method(options: BoundOptions, n_points: int) -> ModuleType | None:
    """Return the method for a built-in 0/1 class if it defines `compute_deviation_from_count`, and otherwise None."""
    methods = filter_methods(is_proved)
    if not hasattr(methods[resolve_method_name(methods, options)], "compute_deviation_from_count"):
        return None
    return cast(ModuleType, select_method(methods, options, n_points))


def resolve_method_name(methods: Mapping[str, Method], options: BoundOptions) -> str:
    """Return the key in `methods` for `options.method`, resolving "auto" from the other options."""
    check_choice("method", options.method, {"auto": None, **methods})
    if options.method != "auto":
        return options.method
    if options.n_patterns is not None:
        return counting.NAME  # The rows' complexity does not bound that of the unlisted members.
    if options.functions == "fixed-list":
        return sign_flip.NAME if options.autocorrelated and sign_flip.NAME in methods else union.NAME
    return "auto"


def _check_applicability(name: str, method: Method, options: BoundOptions) -> None:
    """Raise ValueError if the guarantee of `method` is invalid for the functions or points that `options` declares."""
    if options.n_patterns is not None and name != counting.NAME:
        raise ValueError(f'n_patterns needs method="counting" or "auto", got {name!r}')
    if options.functions == "whole-class" and is_fixed_list(method):
        raise ValueError(
            f'method={name!r} holds only for functions="fixed-list", since a class\'s patterns depend on the points: '
            'for functions="whole-class", use the default method'
        )
    if options.autocorrelated and method.PROVED:
        raise ValueError(
            'autocorrelated=True needs method="sign-flip", which bounds, best_of and beats take for a fixed list: '
            f"{name!r} assumes independent points"
        )
    if options.omit_missing and not is_fixed_list(method):
        raise ValueError(
            f'nan_policy="omit" needs a fixed list, with method="union" or "sign-flip": {name!r} bounds a whole class '
            "at once, which takes every function's value at the same points"
        )
