"""One connection to a worker, with pipelined requests."""

import select
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from shoal.errors import ShoalError, from_failure
from shoal.net import clock
from shoal.net.link import Link, is_refusal, wait
from shoal.net.silence import SILENCE, SilenceWatch
from shoal.net.tls import Tls
from shoal.settings.values import Address
from shoal.wire import bundle, frame
from shoal.wire.batch import Bytes
from shoal.wire.frame import Frame, FrameReader
from shoal.wire.messages import Authenticate, Empty, Failure, Hello

M = TypeVar("M", bound=Message)

_HELLO = Hello(version=frame.VERSION, features=[frame.CHECKSUM_FEATURE]).SerializeToString()
_MAX_ID = 2**31 - 1


class BrokenConnectionError(ShoalError):
    def __init__(self, address: Address, cause: BaseException, was_greeted: bool) -> None:
        super().__init__("UNAVAILABLE", f"worker {address}: {cause}")
        self.silent = isinstance(cause, TimeoutError)
        # A connection that broke after a greeting may only have been idle for too long.
        self.blames_worker = self.silent or not was_greeted
        self.refused = is_refusal(cause) or getattr(cause, "code", None) == "UNAUTHENTICATED"


@dataclass
class Request:
    outcome: Frame | ShoalError | None = None

    def reply(self, message_type: type[M]) -> tuple[M, memoryview]:
        """Gives the message and the payload, or raises the failure."""
        assert self.outcome is not None
        if isinstance(self.outcome, ShoalError):
            raise self.outcome
        return message_type.FromString(self.outcome.message), self.outcome.payload


class DataConnection:
    """A failure of the connection is never raised here: it is the outcome of each request."""

    def __init__(self, address: Address, tls: Tls | None, timeout: float = SILENCE) -> None:
        self.failure: ShoalError | None = None
        # This is false until the worker's hello has come. Whole batches do as well meanwhile.
        self.takes_bundles = False
        self._address = address
        self._greeted = False
        self._pending: dict[int, Request] = {}
        self._last_id = 0
        self._shown_pass = ""
        self._authenticating = Request()
        try:
            self.link = Link(address, tls, timeout)
        except OSError as cause:
            self.failure = BrokenConnectionError(address, cause, False)
            return
        self._frames = FrameReader(self.link.receive)
        self._silence = SilenceWatch(self.link)
        self._send([frame.encode_head(frame.HELLO, 0, _HELLO, 0)])

    def next_id(self) -> int:
        """Gives a number that no other recent request or cursor on this connection has."""
        self._last_id = self._last_id % _MAX_ID + 1
        return self._last_id

    def show(self, worker_pass: str) -> None:
        """A connection shows each new pass, so that it outlasts a change of secret."""
        if worker_pass != self._shown_pass:
            self._shown_pass = worker_pass
            self._authenticating = self.request(frame.AUTHENTICATE, Authenticate(pass_=worker_pass))

    def request(self, frame_type: int, message: Message, payload: Sequence[Bytes] = ()) -> Request:
        """Returns once the whole frame is sent, since a worker does not wait long within one."""
        request = Request(self.failure)
        if not self.failure:
            if not self._pending:
                self._silence.asked()
            self._pending[request_id := self.next_id()] = request
            head = frame.encode_head(
                frame_type, request_id, message.SerializeToString(), sum(map(len, payload))
            )
            self._send([head, *payload])
        return request

    def await_reply(self, request: Request, message_type: type[M], timeout: float) -> tuple[M, memoryview]:
        deadline = clock.now() + timeout
        while True:
            self.attend(lambda: request.outcome is not None)
            if request.outcome is not None:
                return request.reply(message_type)
            if clock.now() >= deadline:
                self._fail(TimeoutError(f"no reply within {timeout:g} s"))
            else:
                wait([self.link])

    def attend(self, enough: Callable[[], bool] = lambda: False) -> None:
        """Takes the replies that have come, and watches for silence. It does not wait."""
        try:
            while not self.failure and not enough():
                if received := self._frames.read():
                    self._take(received)
                    continue
                # If a frame's length was damaged, the replies to pings would pass for the rest of it.
                if self._pending and self._silence.wants_ping() and not self._frames.within_frame:
                    self.request(frame.PING, Empty())
                return
        except (OSError, ValueError, DecodeError) as cause:
            self._fail(cause)

    def is_usable(self) -> bool:
        self.attend()
        return not self.failure

    def close(self) -> None:
        self._fail(ConnectionAbortedError("the connection was closed by this client"))

    def _send(self, parts: Sequence[Bytes]) -> None:
        try:
            parts, deadline = self.link.send(parts), clock.now() + SILENCE
            while parts and not self.failure:
                wait([self.link], events=select.POLLIN | select.POLLOUT)
                self._take_all()
                unsent = sum(map(len, parts))
                parts = self.link.send(parts)
                if sum(map(len, parts)) < unsent:
                    deadline = clock.now() + SILENCE
                elif clock.now() >= max(deadline, self.link.heard_at + SILENCE):
                    raise TimeoutError(f"silent for {SILENCE:g} s")
        except (OSError, ValueError, DecodeError) as cause:
            self._fail(cause)
        except BaseException:
            # After Ctrl-C, half a frame may have gone.
            self.close()
            raise

    def _take_all(self) -> None:
        while not self.failure and (received := self._frames.read()):
            self._take(received)

    def _take(self, received: Frame) -> None:
        if received.type == frame.HELLO:
            hello = Hello.FromString(received.message)
            self._greeted = True
            self.takes_bundles = bundle.FEATURE in hello.features
            if hello.version != frame.VERSION:
                self._fail(ShoalError("UNSUPPORTED", f"it speaks protocol version {hello.version}"))
            return
        request = self._pending.get(received.id)
        outcome: Frame | ShoalError = received
        if received.type != frame.REPLY:
            refusal = Failure.FromString(received.message)
            if received.id == 0 or request is self._authenticating:
                return self._fail(from_failure(refusal.code, refusal.message))
            outcome = from_failure(refusal.code, f"worker {self._address}: {refusal.message}")
        if request:
            request.outcome = outcome
            del self._pending[received.id]

    def _fail(self, cause: BaseException) -> None:
        if self.failure:
            return
        self.failure = BrokenConnectionError(self._address, cause, self._greeted)
        if getattr(cause, "code", None) == "UNSUPPORTED":
            self.failure = ShoalError("UNSUPPORTED", str(self.failure))
        self.link.close()
        while self._pending:
            self._pending.popitem()[1].outcome = self.failure


def await_any(connections: Iterable[DataConnection], timeout: float) -> None:
    """Waits for at most a tick, until something comes on any of them."""
    wait([connection.link for connection in connections if not connection.failure], timeout)
