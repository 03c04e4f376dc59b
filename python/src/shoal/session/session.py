"""What a process's handles with the same settings and credential share: connections and leases."""

import logging
import os
import weakref
from typing import TypeVar

from google.protobuf.message import Message

from shoal.errors import ShoalError
from shoal.net import clock
from shoal.net.connections import Connections
from shoal.net.data_connection import DataConnection
from shoal.net.idle import IdleConnections
from shoal.net.master_client import MasterClient
from shoal.net.tls import Tls
from shoal.session.avoid_list import AvoidList
from shoal.session.keeper import KEEPER
from shoal.session.lease import Lease
from shoal.session.place import own_place
from shoal.session.recent import Recent
from shoal.settings import keys
from shoal.settings.settings import Settings
from shoal.wire.messages import ApplicationLease

M = TypeVar("M", bound=Message)

_PLACEMENT_PAUSE = 1.0

_log = logging.getLogger("shoal")


class Session:
    def __init__(self, settings: Settings, credential: str) -> None:
        self.settings = settings
        self.master = MasterClient(settings, credential)
        self.avoided = AvoidList(settings[keys.AVOID_FOR])
        self.place = own_place(settings)
        self._pid = os.getpid()
        self._tls = Tls(settings, []) if settings.uses_tls else None
        self._idle: IdleConnections[DataConnection] = IdleConnections()
        self._leases: weakref.WeakValueDictionary[str, Lease] = weakref.WeakValueDictionary()
        self._warned: set[str] = set()

    @property
    def inherited(self) -> bool:
        """It was made before a fork, and is the parent's."""
        return self._pid != os.getpid()

    def lease(self, terms: ApplicationLease) -> Lease:
        """The master has just given these terms."""
        lease = self._leases.setdefault(terms.application, Lease(self.master, terms, KEEPER))
        lease.renewed(terms)
        return lease

    def connections(self, lease: Lease) -> Connections:
        return Connections(self._idle, self._tls, lambda: lease.terms.pass_)

    def place_with(self, method: str, request: Message, reply: type[M]) -> M:
        """Repeats a call that a reachable master could not place."""
        for _ in range(self.settings[keys.PLACEMENT_RETRIES]):
            try:
                return self.master.call(method, request, reply)
            except ShoalError as error:
                if error.code != "NO_CAPACITY":
                    raise
            clock.sleep(_PLACEMENT_PAUSE)
        return self.master.call(method, request, reply)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            _log.warning("%s", message)

    def close_idle(self) -> None:
        self._idle.close()
        self.master.idle.close()


# A task finds the connections of the tasks before it here.
_sessions = Recent[Session](16).emptied_at_fork()


def session_for(settings: Settings, credential: str) -> Session:
    return _sessions.get(
        (frozenset(settings.texts.items()), credential), lambda: Session(settings, credential)
    )
