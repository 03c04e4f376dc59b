"""Keeps an application alive while this process holds it. It does not keep the process alive."""

import logging
import threading
import time
import weakref
from typing import Protocol

from shoal.errors import ShoalError
from shoal.net.master_client import MasterClient
from shoal.wire.messages import ApplicationLease, ApplicationRequest

_MIN_CALL = 2.0
_RETRY = 0.5
# A restart of the master is worth no warning.
_QUIET_PERIODS = 2

_log = logging.getLogger("shoal")


class Backup(Protocol):
    """Renews a lease too, from somewhere that this interpreter cannot hold up."""

    def keep(self, lease: "Lease") -> None: ...
    def drop(self, lease: "Lease") -> None: ...


class Lease:
    def __init__(self, master: MasterClient, terms: ApplicationLease, backup: Backup | None) -> None:
        self.master = master
        self.terms = terms
        # This is the master's word that the application is gone.
        self.lost: ShoalError | None = None
        self.due_at = time.monotonic() + self._period
        self._backup = backup
        self._request = ApplicationRequest(application=terms.application)
        self._holders: weakref.WeakSet[object] = weakref.WeakSet()
        self._changed = threading.Condition()
        self._renewing = False
        self._failing_since = 0.0
        self._problem = ""
        self._warned = False

    @property
    def held(self) -> bool:
        return bool(self._holders)

    def hold(self, holder: object) -> None:
        """The lease is renewed until each holder is released, or collected as garbage."""
        with self._changed:
            self._holders.add(holder)
            if not self._renewing:
                if self._backup:
                    self._backup.keep(self)
                threading.Thread(target=self._keep_renewing, name="shoal-lease", daemon=True).start()
                self._renewing = True

    def freshen(self) -> None:
        """Workers might refuse the pass of a lease that nobody has held for a while."""
        if not self._renewing and self.terms.pass_ and time.monotonic() > self.due_at:
            self.renewed(self.master.call("RenewApplication", self._request, ApplicationLease))

    def release(self, holder: object) -> None:
        with self._changed:
            self._holders.discard(holder)
            self._changed.notify()

    def renewed(self, terms: ApplicationLease) -> None:
        self.terms = terms
        self.due_at = time.monotonic() + self._period
        self._problem, self._warned = "", False

    @property
    def _period(self) -> float:
        return self.terms.renew_every_ms / 1000

    def _keep_renewing(self) -> None:
        while self._await_turn():
            try:
                timeout = max(self._period, _MIN_CALL)
                self.renewed(
                    self.master.call_once("RenewApplication", self._request, ApplicationLease, timeout)
                )
            except Exception as error:
                # If this thread ended, a job that is alive would lose its data.
                self._failed(error)

    def _await_turn(self) -> bool:
        with self._changed:
            while self.held and not self.lost and (left := self.due_at - time.monotonic()) > 0:
                self._changed.wait(left)
            self._renewing = self.held and not self.lost
            if self._backup:
                (self._backup.keep if self._renewing else self._backup.drop)(self)
            return self._renewing

    def _failed(self, error: Exception) -> None:
        now = time.monotonic()
        if not self._problem:
            self._failing_since = now
        failing_for = now - self._failing_since
        if isinstance(error, ShoalError) and error.code == "NOT_FOUND":
            why = f"; its lease could not be renewed for {failing_for:.0f} s: {self._problem}"
            self.lost = ShoalError("NOT_FOUND", f"{error}{why if self._problem else ''}")
            return
        self._problem = str(error) or repr(error)
        self.due_at = now + min(self._period, _RETRY)
        patient = isinstance(error, ShoalError) and error.retryable
        if not self._warned and (not patient or failing_for >= _QUIET_PERIODS * self._period):
            self._warned = True
            what = f"the lease of application {self.terms.application} cannot be renewed"
            _log.warning("%s, so its data may expire: %s", what, self._problem)
