"""A socket that never blocks, with TLS or without. Its failures are OSErrors."""

import errno
import os
import select
import socket
import ssl
import threading
import weakref
from collections.abc import Iterable, Sequence
from concurrent import futures
from typing import Any

from shoal.net import clock
from shoal.net.tls import Tls
from shoal.settings.values import Address
from shoal.wire.batch import Bytes

SILENT = "it does not answer"
# This is IOV_MAX on Linux and on macOS.
_MAX_PARTS = 1024
_NOT_NOW = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Link:
    def __init__(self, address: Address, tls: Tls | None, timeout: float) -> None:
        """Tries each of the host's addresses for `timeout` seconds."""
        self._socket: socket.socket
        _links.add(self)
        *others, last = _resolve(address)
        for place in others:
            try:
                self._connect(place, timeout)
                break
            except OSError:
                self.close()
        else:
            self._connect(last, timeout)
        if tls:
            self._socket = tls.wrap(self._socket, address.host)
            self._shake_hands(self._socket, clock.now() + timeout)
        self.heard_at = clock.now()

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, parts: Sequence[Bytes]) -> Sequence[Bytes]:
        """Sends what fits now, and gives the rest."""
        secure = isinstance(self._socket, ssl.SSLSocket)
        if secure and len(parts) > 1:
            parts = [b"".join(parts)]
        try:
            sent = self._socket.send(parts[0]) if secure else self._socket.sendmsg(parts[:_MAX_PARTS])
        except _NOT_NOW:
            return parts
        for index, part in enumerate(parts):
            if sent < len(part):
                return [memoryview(part)[sent:], *parts[index + 1 :]]
            sent -= len(part)
        return []

    def receive(self, buffer: memoryview) -> int:
        """Gives 0 if nothing has come."""
        try:
            count = self._socket.recv_into(buffer)
        except _NOT_NOW:
            return 0
        if count == 0:
            raise ConnectionResetError("the connection was closed")
        self.heard_at = clock.now()
        return count

    def close(self) -> None:
        if hasattr(self, "_socket"):
            self._socket.close()

    __del__ = close

    def _connect(self, place: tuple[Any, ...], timeout: float) -> None:
        deadline = clock.now() + timeout
        self._socket = socket.socket(place[0], socket.SOCK_STREAM)
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        code = self._socket.connect_ex(place[4])
        if code == errno.EINPROGRESS:
            self._await(deadline, select.POLLOUT)
            code = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if code:
            raise OSError(code, os.strerror(code))

    def _shake_hands(self, secure: ssl.SSLSocket, deadline: float) -> None:
        while True:
            try:
                return secure.do_handshake()
            except ssl.SSLWantReadError:
                self._await(deadline, select.POLLIN)
            except ssl.SSLWantWriteError:
                self._await(deadline, select.POLLOUT)

    def _await(self, deadline: float, events: int) -> None:
        while not wait([self], events=events):
            if clock.now() >= deadline:
                raise TimeoutError(SILENT)


def wait(links: Iterable[Link], timeout: float = clock.TICK, events: int = select.POLLIN) -> bool:
    """Waits for at most a tick, and says whether any link is ready."""
    poll = select.poll()
    for link in links:
        poll.register(link, events)
    return bool(poll.poll(1000 * min(max(timeout, 0), clock.TICK)))


def is_refusal(error: BaseException | None) -> bool:
    """Says that a peer was there, and that one side would not have the other's certificate or protocol."""
    return isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError | ssl.SSLSyscallError)


def _resolve(address: Address, timeout: float = 30) -> Sequence[tuple[Any, ...]]:
    """A look-up has no deadline and ignores Ctrl-C, so it gets a thread."""
    found: futures.Future[Sequence[tuple[Any, ...]]] = futures.Future()

    def look_up() -> None:
        try:
            found.set_result(socket.getaddrinfo(*address, type=socket.SOCK_STREAM))
        except (OSError, UnicodeError) as error:
            found.set_exception(OSError(f"its name cannot be resolved: {error}"))

    threading.Thread(target=look_up, name="shoal-look-up", daemon=True).start()
    deadline = clock.now() + timeout
    while not futures.wait([found], clock.TICK).done:
        if clock.now() >= deadline:
            raise TimeoutError("the look-up of its name has not ended")
    return found.result()


def _close_inherited() -> None:
    """A child's bytes would mix with its parent's. Closing its own descriptor tells the peer nothing."""
    for link in list(_links):
        link.close()


_links: weakref.WeakSet[Link] = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_inherited)
