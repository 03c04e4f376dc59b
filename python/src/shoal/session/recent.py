import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class Recent(Generic[V]):
    """Keeps the values that were last used. Whoever has one that is dropped may go on using it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._empty()

    def emptied_at_fork(self) -> "Recent[V]":
        os.register_at_fork(after_in_child=self._empty)
        return self

    def get(self, key: Hashable, make: Callable[[], V]) -> V:
        """`make` may wait, so it runs without the lock, and perhaps on two threads at once."""
        value = self._values.get(key)
        if value is None:
            value = make()
        with self._lock:
            value = self._values.setdefault(key, value)
            self._values.move_to_end(key)
            if len(self._values) > self._limit:
                self._values.popitem(last=False)
        return value

    def _empty(self) -> None:
        self._lock = threading.Lock()
        self._values: OrderedDict[Hashable, V] = OrderedDict()
