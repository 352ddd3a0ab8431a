"""Estimators' parameters, checked by the same rules and in the same words as settings files."""

from functools import cache
from numbers import Integral
from typing import Any, Literal, TypeAlias, get_type_hints

import numpy as np
from pydantic import create_model
from sklearn.base import BaseEstimator

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.loading import Loaded, validate
from s2cfcm_common.settings.method import Method, Model

Auto: TypeAlias = Literal["auto"]

_AS_SETTINGS = {"n_clusters": "clusters", "tol": "tolerance"}


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31))
    raise InputError(f"random_state must be from 0 to 2³² − 1, a NumPy generator or None, not {random_state!r}.")


def typed_parameters(estimator: BaseEstimator) -> dict[str, Any]:
    """Return the parameters, checked by the annotations of `__init__`, with None for "auto". Tools check ranges."""
    owner: type = type(estimator)
    kind = _annotated(owner)
    given = {name: _plain(getattr(estimator, name)) for name in kind.model_fields}
    typed = vars(validate(given, kind, owner.__name__))
    return {name: None if isinstance(value, str) and value == "auto" else value for name, value in typed.items()}


def settings_of(estimator: BaseEstimator, kind: type[Loaded], **fixed: Any) -> Loaded:
    """Return the parameters that `kind` has settings for."""
    return validate(_among(estimator, kind) | fixed, kind, type(estimator).__name__)


def method_of(estimator: BaseEstimator, precision: str) -> Method:
    layout = getattr(estimator, "layout", "rows")
    return settings_of(estimator, Method, layout=layout, precision=precision, model=_among(estimator, Model))


def _among(estimator: BaseEstimator, kind: type[Loaded]) -> dict[str, Any]:
    given = {_AS_SETTINGS.get(name, name): value for name, value in estimator.get_params(deep=False).items()}
    if "seed" in kind.model_fields:
        given["seed"] = seed_of(given.get("random_state", 0))
    return {name: _plain(value) for name, value in given.items() if name in kind.model_fields and value is not None}


@cache
def _annotated(owner: Any) -> type[Settings]:
    # A subclass may add parameters of any type, which are its own to check.
    ours = next(base for base in owner.__mro__ if base.__module__.startswith(f"{__package__}."))
    hints = get_type_hints(ours.__init__, include_extras=True)
    fields: dict[str, Any] = {name: (hint, ...) for name, hint in hints.items() if name != "return"}
    return create_model(ours.__name__, __base__=Settings, **fields)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
