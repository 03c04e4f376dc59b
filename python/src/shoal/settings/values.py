"""How the text of a setting becomes a value."""

import ipaddress
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

_SIZE_UNITS = {"ti?b?": 1 << 40, "gi?b?": 1 << 30, "mi?b?": 1 << 20, "ki?b?": 1 << 10, "|b|bytes?": 1}
_MILLISECONDS = {
    "d|days?": 86_400_000,
    "h|hrs?|hours?": 3_600_000,
    "m|mins?|minutes?": 60_000,
    "s|secs?|seconds?": 1000,
    "ms|millis(econds?)?": 1,
}
_LONGEST_DAYS = 24


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class ValueType(Generic[T]):
    """`expected` completes "expected ...", and `parse` raises ValueError at anything else."""

    expected: str
    parse: Callable[[str], T]


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _groups(pattern: str, text: str) -> tuple[str, ...]:
    match = re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE)
    if not match:
        raise ValueError
    return match.groups()


def _within(value: int, least: int, most: int) -> int:
    _require(least <= value <= most)
    return value


def _quantity(text: str, units: Mapping[str, int]) -> int:
    number, unit = _groups(r"(\d+(?:\.\d+)?)\s*([a-z]*)", text.lower())
    if not unit and Fraction(number) == 0:
        return 0
    factor = next((factor for names, factor in units.items() if re.fullmatch(names, unit)), 0)
    # "1.024" bytes is someone's thousands separator, not a fraction of a byte.
    _require(factor > 1 or (factor == 1 and "." not in number))
    return round(Fraction(number) * factor)


def size(least: str, most: str) -> ValueType[int]:
    bounds = _quantity(least, _SIZE_UNITS), _quantity(most, _SIZE_UNITS)
    return ValueType(
        f"a size from {least} to {most}", lambda text: _within(_quantity(text, _SIZE_UNITS), *bounds)
    )


def duration(least_ms: int) -> ValueType[float]:
    """Its values are in seconds."""
    return ValueType(
        f"a duration with a unit, from {least_ms}ms to {_LONGEST_DAYS}d",
        lambda text: _within(_quantity(text, _MILLISECONDS), least_ms, _LONGEST_DAYS * 86_400_000) / 1000,
    )


def integer(least: int, most: int = 2**31 - 1) -> ValueType[int]:
    return ValueType(
        f"a whole number from {least} to {most}",
        lambda text: _within(int(*_groups(r"([+-]?\d{1,18})", text)), least, most),
    )


def one_of(*choices: str) -> ValueType[str]:
    return ValueType(f"one of {', '.join(choices)}", lambda text: choices[choices.index(text.lower())])


def _host(text: str) -> str:
    if ":" in text:
        return str(ipaddress.IPv6Address(text.removeprefix("[").removesuffix("]")))
    return _groups(r"(\w[\w.-]*)", text)[0]


def parse_addresses(text: str, default_port: int = 0) -> list[Address]:
    found = []
    for part in filter(None, map(str.strip, text.split(","))):
        # IPv6 needs its brackets here: without them, "::1:9097" is an address with no port.
        host, port = _groups(r"(?:rss://)?(\[.*\]|[^:/]*)(?::([^/]*))?/?", part)
        found.append(Address(_host(host), default_port if port is None else PORT.parse(port)))
    _require(found)
    return found


FLAG = ValueType("true or false", lambda text: one_of("true", "false").parse(text) == "true")
TEXT = ValueType("text", str)
PATH = ValueType("a path", lambda text: text and os.path.abspath(os.path.expanduser(text)))
PORT = integer(0, 65_535)
HOST = ValueType("a host name or an IP address, without a port", _host)
ADDRESSES = ValueType("HOST or HOST:PORT, with IPv6 in brackets and commas between several", parse_addresses)
