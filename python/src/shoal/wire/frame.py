"""A frame: a prefix of 16 bytes, a protobuf message that ends in a checksum, and a payload."""

import struct
from collections.abc import Callable
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from shoal.wire.batch import U32
from shoal.wire.limits import MAX_MESSAGE_BYTES, MAX_PAYLOAD_BYTES

VERSION = 1
CHECKSUM_FEATURE = "message-crc"
HELLO = 0x4C4F4853
REPLY, FAILURE, PING, PUSH, DISCARD, MANIFESTS, FETCH = 1, 2, 3, 4, 6, 7, 8
NEXT, CLOSE_CURSOR, AUTHENTICATE = 10, 11, 12

_PREFIX = struct.Struct("<4I")
_CHECKSUM_TAG = b"\xfd\x7f"
_CHECKSUM_BYTES = len(_CHECKSUM_TAG) + U32.size


class Frame(NamedTuple):
    type: int
    id: int
    message: bytes
    payload: memoryview


def encode_head(frame_type: int, request_id: int, message: bytes, payload_bytes: int) -> bytes:
    """Gives all that comes before the payload."""
    head = _PREFIX.pack(frame_type, request_id, len(message) + _CHECKSUM_BYTES, payload_bytes)
    head += message + _CHECKSUM_TAG
    return head + U32.pack(crc32(head))


class FrameReader:
    """Puts frames together. `receive` fills what it can of a buffer, and says how much that was."""

    def __init__(self, receive: Callable[[memoryview], int]) -> None:
        self._receive = receive
        self._prefix = self._buffer = memoryview(bytearray(_PREFIX.size))
        self._filled = 0
        # The hello settles this, since a worker of an older release sends no checksums.
        self._checks: bool | None = None

    @property
    def within_frame(self) -> bool:
        return self._filled > 0 or self._buffer is not self._prefix

    def read(self) -> Frame | None:
        """Gives None until a frame is whole. Raises ValueError at one that is damaged."""
        if not self._fill():
            return None
        frame_type, request_id, message_bytes, payload_bytes = _PREFIX.unpack(self._prefix)
        if self._buffer is self._prefix:
            if self._checks is None and frame_type != HELLO:
                raise ValueError("it is not a Shoal worker, or it uses TLS and this client does not")
            if message_bytes > MAX_MESSAGE_BYTES + _CHECKSUM_BYTES or payload_bytes > MAX_PAYLOAD_BYTES:
                raise ValueError("a frame is too large")
            self._buffer, self._filled = memoryview(bytearray(message_bytes + payload_bytes)), 0
            if not self._fill():
                return None
        body, self._buffer, self._filled = self._buffer, self._prefix, 0
        return Frame(frame_type, request_id, self._checked(bytes(body[:message_bytes])), body[message_bytes:])

    def _fill(self) -> bool:
        while self._filled < len(self._buffer):
            count = self._receive(self._buffer[self._filled :])
            if count == 0:
                return False
            self._filled += count
        return True

    def _checked(self, message: bytes) -> bytes:
        fields, ending = message[:-_CHECKSUM_BYTES], message[-_CHECKSUM_BYTES:]
        if self._checks is None:
            self._checks = ending.startswith(_CHECKSUM_TAG) or CHECKSUM_FEATURE.encode() in message
        if not self._checks:
            return message
        if ending != _CHECKSUM_TAG + U32.pack(crc32(fields + _CHECKSUM_TAG, crc32(self._prefix))):
            raise ValueError("a message failed its checksum")
        return fields
