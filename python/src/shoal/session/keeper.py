"""A small process that renews this one's leases too.

No thread can run while a native call holds the interpreter, as a long sort or regular expression does. The
keeper is told of leases in lines of JSON, and ends when its input does, however this process ends.
"""

import atexit
import json
import logging
import os
import socket
import subprocess
import sys
import threading

from shoal.net.master_client import MasterClient
from shoal.session.lease import Lease
from shoal.settings import keys, sources
from shoal.settings.settings import Settings
from shoal.wire.messages import ApplicationLease

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from shoal.session.keeper import serve; serve()"
_SEND_TIMEOUT = 10

_log = logging.getLogger("shoal")


class KeeperProcess:
    """It runs only while there are leases, and is started again if it dies."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self._stop)

    def keep(self, lease: Lease) -> None:
        with self._lock:
            new = [] if lease in self._leases else [lease]
            self._leases.add(lease)
            try:
                if not self._running or self._running[0].poll() is not None:
                    self._start()
                    new = list(self._leases)
                for one in new:
                    self._send(_describe(one))
            except OSError as error:
                self._stop()
                _log.warning("cannot run the process that renews leases while this one is busy: %s", error)

    def drop(self, lease: Lease) -> None:
        with self._lock:
            self._leases.discard(lease)
            try:
                self._send({"id": id(lease)})
            except OSError:
                self._stop()
            if not self._leases:
                self._stop()

    def _start(self) -> None:
        self._stop()
        ours, theirs = socket.socketpair()
        ours.settimeout(_SEND_TIMEOUT)
        with theirs:
            command = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)]
            # In a session of its own it gets no Ctrl-C, which this process may survive.
            process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True
            )
        self._running = process, ours

    def _send(self, order: object) -> None:
        if self._running:
            self._running[1].sendall(json.dumps(order).encode() + b"\n")

    def _stop(self) -> None:
        running, self._running = self._running, None
        if running:
            running[1].close()
            running[0].kill()
            running[0].wait()

    def _forget(self) -> None:
        """A child must not keep its parent's keeper alive, nor end it."""
        if self._running:
            self._running[1].close()
            self._running[0].returncode = 0
        self._running = None
        self._lock = threading.Lock()
        self._leases: set[Lease] = set()


def _describe(lease: Lease) -> object:
    masters = lease.master.masters
    address = ",".join(map(str, [masters.current, *masters.all]))
    return {
        "id": id(lease),
        "settings": sources.layered(lease.master.settings.texts, {keys.MASTER_ADDRESS.name: address}),
        "terms": lease.terms.SerializeToString().hex(),
    }


def serve() -> None:
    """This is the keeper's whole life. The lease's own process meets any failure too, and reports it."""
    logging.disable()
    leases: dict[int, Lease] = {}
    for line in sys.stdin.buffer:
        order = json.loads(line)
        if "terms" in order:
            terms = ApplicationLease.FromString(bytes.fromhex(order["terms"]))
            lease = Lease(MasterClient(Settings(order["settings"]), terms.credential), terms, None)
            # Much of a period may have passed already.
            lease.due_at = 0
            lease.hold(serve)
            leases[order["id"]] = lease
        elif order["id"] in leases:
            leases.pop(order["id"]).release(serve)


KEEPER = KeeperProcess()
