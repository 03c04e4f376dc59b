"""The client of Shoal, a remote shuffle service. docs/python.md is its manual."""

import importlib
from types import ModuleType

from shoal.application import Application, connect
from shoal.errors import DataLostError, ErrorCode, InvalidArgumentError, ShoalError
from shoal.shuffle import Shuffle, ShuffleStatus, open_shuffle
from shoal.write.writer import Writer

__all__ = [
    "Application",
    "DataLostError",
    "ErrorCode",
    "InvalidArgumentError",
    "ShoalError",
    "Shuffle",
    "ShuffleStatus",
    "Writer",
    "connect",
    "open_shuffle",
]


def __getattr__(name: str) -> ModuleType:
    """An engine is imported only when its module is first used."""
    if name in ("dask", "ray"):
        return importlib.import_module(f"shoal.{name}")
    raise AttributeError(f"module 'shoal' has no attribute {name!r}")
