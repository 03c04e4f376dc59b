"""Unary gRPC calls, one at a time, on the h2 library. grpcio has threads that do not survive a fork."""

import select
import struct
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from shoal.net import clock
from shoal.net.link import Link, wait
from shoal.net.silence import SILENCE, SilenceWatch
from shoal.net.tls import Tls
from shoal.settings.values import Address
from shoal.wire.limits import MAX_MESSAGE_BYTES, MIB

_PREFIX = struct.Struct(">BI")
_WINDOW_BYTES = 4 * MIB
_CONFIG = h2.config.H2Configuration(
    header_encoding="latin-1",
    validate_outbound_headers=False,
    normalize_outbound_headers=False,
    validate_inbound_headers=False,
    normalize_inbound_headers=False,
)


@dataclass
class Answer:
    """`headers` has the trailers too."""

    headers: dict[str, str] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)
    ended: bool = False

    @property
    def message(self) -> bytes:
        if self.body[: _PREFIX.size] != _PREFIX.pack(0, max(len(self.body) - _PREFIX.size, 0)):
            raise ConnectionError("its reply is not one whole message")
        return bytes(self.body[_PREFIX.size :])


class GrpcConnection:
    """Its failures are OSErrors, after which it must be closed."""

    def __init__(self, address: Address, tls: Tls | None, connect_timeout: float) -> None:
        self._link = Link(address, tls, connect_timeout)
        self._silence = SilenceWatch(self._link)
        # A frozen master's kernel still accepts, so a connection is not made until the master has spoken.
        self._silence_limit = connect_timeout
        self._head = [
            (":method", "POST"),
            (":scheme", "https" if tls else "http"),
            (":authority", str(address)),
        ]
        self._buffer = memoryview(bytearray(1 << 16))
        self._going_away = False
        self._h2 = h2.connection.H2Connection(_CONFIG)
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(_WINDOW_BYTES)

    def call(self, path: str, request: bytes, credential: str, timeout: float) -> Answer:
        deadline = clock.now() + timeout
        headers = [*self._head, (":path", path), ("content-type", "application/grpc"), ("te", "trailers")]
        if credential:
            headers.append(("authorization", f"Bearer {credential}"))
        unsent, answer = _PREFIX.pack(0, len(request)) + request, Answer()
        self._silence.asked()
        try:
            stream = self._h2.get_next_available_stream_id()
            self._h2.send_headers(stream, headers)
            while not answer.ended:
                if clock.now() >= deadline:
                    raise TimeoutError(f"no reply within {timeout:.3g} s")
                unsent = self._send_body(stream, unsent)
                self._flush(deadline)
                wait([self._link], deadline - clock.now())
                self._receive(answer, stream)
                if not answer.ended and self._silence.wants_ping(self._silence_limit):
                    self._h2.ping(bytes(8))
        except h2.exceptions.H2Error as error:
            raise ConnectionError(f"HTTP/2 has failed: {error!r}") from error
        return answer

    def is_usable(self) -> bool:
        try:
            self._receive(Answer(), 0)
        except (OSError, h2.exceptions.H2Error):
            return False
        return not self._going_away

    def close(self) -> None:
        self._link.close()

    def _send_body(self, stream: int, body: bytes) -> bytes:
        while body and (room := self._h2.local_flow_control_window(stream)):
            size = min(room, self._h2.max_outbound_frame_size)
            self._h2.send_data(stream, body[:size], end_stream=size >= len(body))
            body = body[size:]
        return body

    def _flush(self, deadline: float) -> None:
        data = self._h2.data_to_send()
        parts = self._link.send([data]) if data else []
        while parts:
            if not wait([self._link], events=select.POLLOUT) and clock.now() >= deadline:
                raise TimeoutError("it takes no more")
            parts = self._link.send(parts)

    def _receive(self, answer: Answer, stream: int) -> None:
        while not answer.ended and (count := self._link.receive(self._buffer)):
            self._silence_limit = SILENCE
            for event in self._h2.receive_data(bytes(self._buffer[:count])):
                if isinstance(event, h2.events.ConnectionTerminated):
                    self._going_away = True
                elif getattr(event, "stream_id", None) == stream:
                    self._take(event, answer, stream)

    def _take(self, event: h2.events.Event, answer: Answer, stream: int) -> None:
        if isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
            answer.headers.update((str(name), str(value)) for name, value in event.headers)
        elif isinstance(event, h2.events.DataReceived):
            answer.body += event.data
            if len(answer.body) > MAX_MESSAGE_BYTES + _PREFIX.size:
                raise ConnectionError("its reply is too large")
            self._h2.acknowledge_received_data(event.flow_controlled_length, stream)
        elif isinstance(event, h2.events.StreamEnded):
            answer.ended = True
        elif isinstance(event, h2.events.StreamReset) and not answer.ended:
            raise ConnectionResetError("it has reset the call")
