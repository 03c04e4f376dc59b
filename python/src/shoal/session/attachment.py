"""A handle's tie to its application in this process."""

from collections.abc import Callable

from shoal.errors import ShoalError
from shoal.session.lease import Lease
from shoal.session.session import Session
from shoal.session.ticket import Ticket


class Attachment:
    """It attaches on first use, and again after a fork. A pickle has only what is needed for that."""

    def __init__(self, ticket: Ticket, what: str, parent: "Attachment | None" = None) -> None:
        self.ticket = ticket
        self._what = what
        self._parent = parent
        self._session: Session | None = None
        self._lease: Lease | None = None
        self._ended: ShoalError | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Attachment, (self.ticket.to_send(self._session) if self._session else self.ticket, self._what)

    def session(self, lease_in: Callable[[Session], Lease]) -> Session:
        """Gives this process's session, in which the application's lease is then held."""
        if self._session is None or self._session.inherited:
            self._lease = None
            self.check_open()
            # A parent holds the lease for its children, which close with it.
            parents = self._parent and self._parent._session
            session = parents if parents and not parents.inherited else self.ticket.session()
            lease = lease_in(session)
            if session is not parents:
                lease.freshen()
                lease.hold(self)
            self._session, self._lease = session, lease
        self.check_open()
        return self._session

    def check_open(self) -> None:
        ended = self._ended or (self._lease and self._lease.lost)
        if ended:
            raise ShoalError(ended.code, str(ended))
        if self._parent:
            self._parent.check_open()

    def delete(self, call: Callable[[], object]) -> None:
        """To delete what is gone already is no error."""
        try:
            call()
        except ShoalError as error:
            if error.code != "NOT_FOUND":
                raise
        self._end(ShoalError("NOT_FOUND", f"{self._what} was deleted"))

    def close(self) -> None:
        self._end(ShoalError("CLOSED", f"{self._what} is closed"))

    def _end(self, reason: ShoalError) -> None:
        self._ended = self._ended or reason
        if self._session and self._lease and not self._session.inherited:
            self._lease.release(self)
            if not self._lease.held:
                self._session.close_idle()
