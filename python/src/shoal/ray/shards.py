"""Carries Arrow tables through a shuffle exactly as they are, and apart by map, as Ray's reducers need them.

Each table is one Arrow stream, cut into records that begin with a header.
"""

import struct
from collections import defaultdict

import pyarrow as pa
from ray.data._internal.tensor_extensions import arrow as tensors

from shoal.arrow.pickles import refuse_pickles
from shoal.errors import ShoalError
from shoal.shuffle import Shuffle
from shoal.wire.limits import MIB
from shoal.write.writer import Writer

# It has the map, and whether the stream ends here. Its size keeps Arrow's buffers aligned.
_HEADER = struct.Struct("<I?11x")
_PIECE_BYTES = 16 * MIB


def write_shard(writer: Writer, map_index: int, partition: int, table: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    data = memoryview(sink.getvalue())
    for at in range(0, len(data), _PIECE_BYTES):
        header = _HEADER.pack(map_index, at + _PIECE_BYTES >= len(data))
        writer.write(partition, header + data[at : at + _PIECE_BYTES])


def read_shards(
    shuffle: Shuffle, partition: int, maps: range | None = None, wait: float | None = None
) -> list[list[pa.Table]]:
    """Gives the tables of each map that has any, in the same order every time."""
    if tensors._AUTOLOAD_CLOUDPICKLE_TENSOR_METADATA:
        raise ShoalError(
            "UNSUPPORTED",
            "unset RAY_DATA_AUTOLOAD_CLOUDPICKLE_TENSOR_METADATA, which has Ray unpickle what Shoal gives",
        )
    tables: defaultdict[int, list[pa.Table]] = defaultdict(list)
    pieces: defaultdict[int, list[memoryview]] = defaultdict(list)
    for record in shuffle.read(partition, maps=maps, wait=wait):
        map_index, last = _HEADER.unpack_from(record)
        pieces[map_index].append(memoryview(record)[_HEADER.size :])
        if last:
            parts = pieces.pop(map_index)
            stream = pa.ipc.open_stream(pa.py_buffer(parts[0] if len(parts) == 1 else b"".join(parts)))
            refuse_pickles(stream.schema)
            tables[map_index].append(stream.read_all())
            tables[map_index][-1].validate()
    return [tables[map_index] for map_index in sorted(tables)]
