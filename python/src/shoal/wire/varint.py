"""Protobuf's varints, which also give the length of each record."""

_SHORT = [bytes([value]) for value in range(0x80)]


def encode(value: int) -> bytes:
    if value < 0x80:
        return _SHORT[value]
    return bytes([value & 0x7F | 0x80]) + encode(value >> 7)


def decode(data: bytes | memoryview, at: int) -> tuple[int, int]:
    """Gives the value and where it ends. Raises IndexError if it is cut short, or too long for 32 bits."""
    value = 0
    for shift in (0, 7, 14, 21, 28):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise IndexError("a varint is too long")
