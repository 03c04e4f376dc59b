"""The codecs of a batch's payload. They release the interpreter while they work."""

from collections.abc import Callable
from functools import cached_property

import cramjam
import zstandard

from shoal.wire.batch import Batch, Bytes
from shoal.wire.limits import MAX_BATCH_BYTES

NONE, LZ4, ZSTD = 0, 1, 2
BY_NAME = {"none": NONE, "lz4": LZ4, "zstd": ZSTD}
ZSTD_FEATURE = "zstd"

_MIN_BYTES = 128


class Compressor:
    """Serves one thread at a time."""

    def __init__(self, codec: int, zstd_level: int) -> None:
        self._codec = codec
        self._compress: Callable[[Bytes], Bytes] = (
            zstandard.ZstdCompressor(zstd_level).compress if codec == ZSTD else _lz4_compress
        )

    def pack(self, raw: Bytes) -> tuple[int, Bytes]:
        """Gives the codec and the payload. What hardly shrinks stays raw, and costs the reader nothing."""
        if self._codec == NONE or len(raw) < _MIN_BYTES:
            return NONE, raw
        packed = self._compress(raw)
        return (self._codec, packed) if len(packed) <= len(raw) * 15 // 16 else (NONE, raw)


class Decompressor:
    """Serves one thread at a time."""

    def unpack(self, batch: Batch) -> Bytes:
        """Raises ValueError unless the payload gives exactly the raw length, and never makes more."""
        if batch.codec > ZSTD or batch.raw_bytes > MAX_BATCH_BYTES:
            raise ValueError(f"codec {batch.codec}, {batch.raw_bytes} bytes")
        raw = batch.payload
        try:
            if batch.codec == LZ4:
                raw = _lz4_decompress(raw, batch.raw_bytes)
            elif batch.codec == ZSTD:
                if zstandard.frame_content_size(raw) != batch.raw_bytes:
                    raise ValueError("its zstd frame does not state its raw length")
                raw = self._zstd.decompress(raw, allow_extra_data=False)
        except (cramjam.DecompressionError, zstandard.ZstdError) as error:
            raise ValueError(str(error)) from error
        if len(raw) != batch.raw_bytes:
            raise ValueError("its length is not the one in its header")
        return raw

    @cached_property
    def _zstd(self) -> zstandard.ZstdDecompressor:
        return zstandard.ZstdDecompressor()


def _lz4_compress(raw: Bytes) -> Bytes:
    return memoryview(cramjam.lz4.compress_block(raw, store_size=False))


def _lz4_decompress(packed: Bytes, limit: int) -> Bytes:
    raw = bytearray(limit)
    return memoryview(raw)[: cramjam.lz4.decompress_block_into(packed, raw, output_len=limit)]
