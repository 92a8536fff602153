"""Checks of scalar parameters, and the limits of the package."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

MAX_ORDER = 50
MAX_RADIUS = 64
MAX_MODEL_SIZE = 1024
MAX_CLASSES = 1024
MAX_SITES = 2**30
MAX_FILE_VALUES = 2**31
MAX_MAP_VALUES = 2**31


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_integer(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer; got {value!r}.")
    if not low <= int(value) <= high:
        allowed = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise ValueError(f"{name} must be {allowed}; got {value}.")
    return int(value)


def check_number(name: str, value: Any, names: Collection[str] = ()) -> Any:
    """Return a finite, non-negative float, or one of `names`."""
    if isinstance(value, str) and value in names:
        return value
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) < math.inf:
        return float(value)
    others = "".join(f" or {option!r}" for option in names)
    raise ValueError(f"{name} must be a finite number of at least 0{others}; got {value!r}.")


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_choices(name: str, value: Any, choices: Collection[str]) -> tuple[str, ...]:
    """Return one choice or several as a tuple without repeats."""
    values = value if isinstance(value, list | tuple) and value else [value]
    return tuple(dict.fromkeys(check_choice(name, each, choices) for each in values))


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_shape(shape: Any, lengths: Collection[int]) -> tuple[int, ...]:
    if not isinstance(shape, list | tuple) or len(shape) not in lengths:
        raise ValueError(f"shape must hold {' or '.join(map(str, lengths))} sizes; got {shape!r}.")
    sizes = tuple(check_integer("Each size in shape", size) for size in shape)
    if math.prod(sizes) > MAX_SITES:
        raise ValueError(f"shape {sizes} has over {MAX_SITES} pixels. Ask for a smaller one.")
    return sizes
