from collections.abc import Callable

from shoal.net.data_connection import DataConnection
from shoal.net.idle import IdleConnections
from shoal.net.silence import SILENCE
from shoal.net.tls import Tls
from shoal.settings.values import Address
from shoal.wire.messages import Endpoint


class Connections:
    """The connections that one writer or one read has borrowed."""

    def __init__(
        self, idle: IdleConnections[DataConnection], tls: Tls | None, current_pass: Callable[[], str]
    ):
        self._idle = idle
        self._tls = tls
        self._current_pass = current_pass
        self._held: dict[tuple[str, int], DataConnection] = {}

    def to(self, endpoint: Endpoint, port: int, timeout: float = SILENCE) -> DataConnection:
        worker_pass = self._current_pass()
        peer = endpoint.incarnation, port
        connection = self._held.get(peer)
        if not connection or connection.failure:
            connection = self._idle.take(peer) or DataConnection(
                Address(endpoint.host, port), self._tls, timeout
            )
            self._held[peer] = connection
        connection.show(worker_pass)
        return connection

    def give_back(self) -> None:
        while self._held:
            self._idle.give(*self._held.popitem())

    def close(self) -> None:
        """This is for work that was interrupted, which may have left a connection in any state."""
        while self._held:
            self._held.popitem()[1].close()
