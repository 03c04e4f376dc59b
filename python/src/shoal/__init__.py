"""The client of Shoal, a remote shuffle service. docs/python.md is its manual."""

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
