"""Shoal's exceptions. They pickle, so that an engine can bring them back from a task."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

ErrorCode = Literal[
    "INVALID_ARGUMENT",
    "INVALID_CONFIG",
    "NOT_FOUND",
    "CONFLICT",
    "CLOSED",
    "ABORTED",
    "UNSUPPORTED",
    "UNAVAILABLE",
    "TIMEOUT",
    "MAPS_PENDING",
    "NO_CAPACITY",
    "LIMIT_EXCEEDED",
    "DATA_LOST",
    "OUTPUT_CHANGED",
    "UNAUTHENTICATED",
    "PERMISSION_DENIED",
    "INTERNAL",
]
_CODES: dict[str, ErrorCode] = {code: code for code in get_args(ErrorCode)}
_LISTED_MAPS = 20


class ShoalError(Exception):
    """Every failure of Shoal's. The message names the worker, key or file concerned."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code: ErrorCode = code

    @property
    def retryable(self) -> bool:
        """The same call, or task, may succeed later with nothing changed by the caller."""
        return self.code in ("UNAVAILABLE", "TIMEOUT", "MAPS_PENDING", "NO_CAPACITY")

    def __reduce__(self) -> tuple[Any, ...]:
        return Exception.__new__, (type(self), *self.args), {**vars(self), "args": self.args}


class InvalidArgumentError(ShoalError, ValueError, TypeError):
    """An argument has the wrong type or value."""

    def __init__(self, message: str) -> None:
        super().__init__("INVALID_ARGUMENT", message)


class DataLostError(ShoalError):
    """The master has recorded the loss, so a rerun of each of `maps` can win."""

    def __init__(self, shuffle_id: str, maps: Sequence[int]) -> None:
        what = f"shuffle {shuffle_id} has lost the output of {list_maps(maps)}"
        super().__init__("DATA_LOST", f"{what}: run those maps again")
        self.shuffle_id = shuffle_id
        self.maps = list(maps)


def from_failure(code: str, message: str) -> ShoalError:
    """Gives the error that a daemon has sent."""
    if code == "INVALID_ARGUMENT":
        return InvalidArgumentError(message)
    return ShoalError(_CODES.get(code, "INTERNAL"), message)


def list_maps(maps: Sequence[int]) -> str:
    shown = ", ".join(map(str, maps[:_LISTED_MAPS]))
    more = f" and {len(maps) - _LISTED_MAPS} more" if len(maps) > _LISTED_MAPS else ""
    return f"map {shown}" if len(maps) == 1 else f"maps {shown}{more}"
