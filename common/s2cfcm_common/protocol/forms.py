"""What a field of a message may hold, declared beside the field and checked on arrival."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

from s2cfcm_common.errors import RunError

_LARGE = 1e150  # squares stay finite


class MalformedError(RunError):
    """A message that breaks the protocol."""


@dataclass(frozen=True)
class Is:
    """A number or array: the names of its dimensions, and its range. A name as `most` means below that size."""

    shape: str = ""
    least: float = -_LARGE
    most: float | str = _LARGE
    types: str = "float64"
    rising: bool = False


def check(message: Any, sizes: dict[str, int]) -> dict[str, int]:
    """Refuse a message whose fields break their forms. Returns `sizes` with the dimensions it adds.

    A nested message must agree with its parent's dimensions, but its new ones are its own.
    """
    sizes, nested, kind = dict(sizes), list[Any](), message.__class__
    for name, form in _forms(kind).items():
        value, where = getattr(message, name), f"{kind.__name__}.{name}"
        if isinstance(form, tuple):
            if value not in form:
                raise MalformedError(f"{where} is {value[:40]!r}, not one of {', '.join(form)}")
        elif isinstance(value, np.ndarray):
            _check_array(value, form, sizes, where)
        elif isinstance(value, int | float):
            _check_range(value, value, form, sizes, where)
        else:
            nested += value if isinstance(value, tuple) else [value]
    for part in nested:
        if dataclasses.is_dataclass(part):
            check(part, sizes)
    return sizes


@cache
def _forms(kind: type) -> dict[str, Is | tuple[str, ...]]:
    forms: dict[str, Is | tuple[str, ...]] = {}
    for name, hint in get_type_hints(kind, include_extras=True).items():
        origin, arguments = get_origin(hint), get_args(hint)
        forms[name] = arguments[1] if origin is Annotated else arguments if origin is Literal else Is()
    return forms


def _check_array(array: Any, form: Is, sizes: dict[str, int], where: str) -> None:
    names = form.shape.split()
    if array.dtype != form.types or array.ndim != len(names):
        raise MalformedError(f"{where} should be {form.types} of shape ({', '.join(names)})")
    expected = tuple(sizes.setdefault(name, size) for name, size in zip(names, array.shape, strict=True))
    if array.shape != expected:
        raise MalformedError(f"{where} has shape {array.shape}, not {expected}")
    if array.size:
        _check_range(array.min().item(), array.max().item(), form, sizes, where)
    if form.rising and not (array[1:] > array[:-1]).all():
        raise MalformedError(f"{where} is not in rising order")


def _check_range(low: float, high: float, form: Is, sizes: dict[str, int], where: str) -> None:
    most = sizes.get(form.most, 0) - 1 if isinstance(form.most, str) else form.most
    if math.isnan(low) or not form.least <= low <= high <= most:
        found = high if low >= form.least else low
        raise MalformedError(f"{where} holds {found:g}, outside {form.least:g} to {most:g}")
