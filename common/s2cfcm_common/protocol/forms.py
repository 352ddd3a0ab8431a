"""What a field of a message may hold, declared beside the field and checked on arrival."""

import dataclasses
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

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


class _Field(NamedTuple):
    name: str
    where: str  # for errors
    form: Is
    dimensions: tuple[str, ...] = ()
    dtype: np.dtype[Any] | None = None  # of an array


class _Fields(NamedTuple):
    numeric: list[_Field]
    choices: dict[str, tuple[str, ...]]
    nested: list[str]


def check(message: Any, sizes: dict[str, int], thorough: bool = True) -> dict[str, int]:
    """Refuse a message whose fields break their forms. Returns `sizes` with the dimensions it adds.

    A nested message must agree with its parent's dimensions, but its new ones are its own.
    Unless `thorough`, arrays are not read and nested messages are passed over.
    """
    sizes, fields, values = dict(sizes), _fields(message.__class__), vars(message)
    for field in fields.numeric:
        value = values[field.name]
        if field.dtype is not None:
            _check_shape(value, field, sizes)
        if thorough:
            _check_range(value, field, sizes)
    for name, choices in fields.choices.items():
        if values[name] not in choices:
            raise MalformedError(
                f"{type(message).__name__}.{name} is {values[name][:40]!r}, not one of {', '.join(choices)}"
            )
    for name in fields.nested if thorough else ():
        for part in values[name] if type(values[name]) is tuple else [values[name]]:
            check(part, sizes)
    return sizes


@cache
def _fields(kind: type) -> _Fields:
    fields = _Fields([], {}, [])
    for name, hint in get_type_hints(kind, include_extras=True).items():
        base, form = get_args(hint) if get_origin(hint) is Annotated else (hint, Is())
        where = f"{kind.__name__}.{name}"
        if form.shape:
            fields.numeric.append(_Field(name, where, form, tuple(form.shape.split()), np.dtype(form.types)))
        elif base in (int, float):
            fields.numeric.append(_Field(name, where, form))
        elif get_origin(base) is Literal:
            fields.choices[name] = get_args(base)
        elif any(map(dataclasses.is_dataclass, (base, *get_args(base)))):
            fields.nested.append(name)
    return fields


def _check_shape(array: Any, field: _Field, sizes: dict[str, int]) -> None:
    if array.dtype != field.dtype or array.ndim != len(field.dimensions):
        raise MalformedError(f"{field.where} should be {field.dtype} of shape ({', '.join(field.dimensions)})")
    expected = tuple(map(sizes.setdefault, field.dimensions, array.shape))
    if array.shape != expected:
        raise MalformedError(f"{field.where} has shape {array.shape}, not {expected}")


def _check_range(value: Any, field: _Field, sizes: dict[str, int]) -> None:
    form, low, high = field.form, value, value
    if field.dtype is not None:
        if not value.size:
            return
        low, high = np.minimum.reduce(value, None).item(), np.maximum.reduce(value, None).item()  # both keep a NaN
    most = sizes.get(form.most, 0) - 1 if isinstance(form.most, str) else form.most
    if not form.least <= low <= high <= most:
        found = high if low >= form.least else low
        raise MalformedError(f"{field.where} holds {found:g}, outside {form.least:g} to {most:g}")
    if form.rising and np.count_nonzero(value[1:] <= value[:-1]):
        raise MalformedError(f"{field.where} is not in rising order")
