"""Checks of what callers pass, which end in an error that names the argument."""

import reprlib
from collections.abc import Collection, Mapping
from datetime import timedelta
from numbers import Real
from typing import NoReturn, SupportsIndex

from shoal.errors import InvalidArgumentError
from shoal.wire.limits import MAX_NAME_BYTES


def refuse(name: str, expected: str, value: object) -> NoReturn:
    simple = value is None or isinstance(value, Real | str | range | timedelta | list | tuple)
    shown = reprlib.repr(value) if simple else type(value).__name__
    raise InvalidArgumentError(f"{name} must be {expected}, not {shown}")


def integer(name: str, value: object, least: int, most: int) -> int:
    """Takes NumPy's integers too, but no bool, and no array."""
    whole = isinstance(value, SupportsIndex) and not isinstance(value, bool) and not getattr(value, "ndim", 0)
    if whole and isinstance(value, SupportsIndex) and least <= value.__index__() <= most:
        return value.__index__()
    refuse(name, f"an integer from {least} to {most}", value)


def span(name: str, value: object, limit: int) -> range:
    """Takes one number or a range of them."""
    if not isinstance(value, range):
        first = integer(name, value, 0, limit - 1)
        return range(first, first + 1)
    if value.step == 1 and 0 <= value.start <= value.stop <= limit:
        return value
    refuse(name, f"a range of step 1 within range({limit})", value)


def flag(name: str, value: object) -> bool:
    return value if isinstance(value, bool) else refuse(name, "True or False", value)


def seconds(name: str, value: object) -> float:
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, Real) and not isinstance(number, bool) and float(number) >= 0:
        return float(number)
    refuse(name, "a number of seconds or a timedelta, 0 or more", value)


def text(name: str, value: object) -> str:
    # Half of a surrogate pair has no UTF-8, and would not come back from it.
    encoded = value.encode(errors="replace") if isinstance(value, str) else b""
    if 0 < len(encoded) <= MAX_NAME_BYTES and encoded.decode() == value:
        return encoded.decode()
    refuse(name, f"text of 1 to {MAX_NAME_BYTES} bytes in UTF-8", value)


def texts(name: str, value: object, keys: Collection[str]) -> dict[str, str]:
    if not isinstance(value, Mapping):
        refuse(name, f"a dict with some of {', '.join(keys)}", value)
    for key in value:
        if key not in keys:
            refuse(f"a key of {name}", f"one of {', '.join(keys)}", key)
    return {key: text(f"{name}[{key!r}]", one) for key, one in value.items()}
