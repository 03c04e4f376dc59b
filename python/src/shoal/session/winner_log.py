from array import array
from collections.abc import Iterable

from shoal.wire.batch import ATTEMPT_BYTES
from shoal.wire.messages import WatchShuffleReply, WinnerColumns


class WinnerLog:
    """This process's copy of a shuffle's winner log, and each map's latest entry in it."""

    def __init__(self) -> None:
        # These two have the map and the attempt of each entry.
        self.maps = array("I")
        self._attempts = bytearray()
        self._latest = array("i")
        self._lost: set[int] = set()

    def __len__(self) -> int:
        return len(self.maps)

    @property
    def seen_maps(self) -> range:
        return range(len(self._latest))

    def entry_of(self, map_index: int) -> int:
        """Gives -1 for a map that has not committed, or is lost. Another entry is always another attempt."""
        return self._latest[map_index] if map_index < len(self._latest) else -1

    def attempts_of(self, entries: Iterable[int]) -> bytes:
        joined = bytearray()
        for entry in entries:
            joined += self._attempts[entry * ATTEMPT_BYTES : (entry + 1) * ATTEMPT_BYTES]
        return bytes(joined)

    def lost_maps(self) -> list[int]:
        return sorted(self._lost)

    def covers(self, maps: range) -> bool:
        """Says whether each of these maps has a winner."""
        return not maps or (maps.stop <= len(self._latest) and -1 not in self._latest[maps.start : maps.stop])

    def pending(self, maps: range) -> list[int]:
        return [one for one in maps if self.entry_of(one) < 0]

    def extend(self, first_entry: int, reply: WatchShuffleReply) -> None:
        """Overlapping replies are harmless."""
        columns = reply.columns if reply.HasField("columns") else _columns_of(reply)
        lost, attempts = set(columns.lost), columns.attempts
        for at in range(len(self) - first_entry, len(columns.maps)):
            map_index, entry = columns.maps[at], len(self)
            self._attempts[entry * ATTEMPT_BYTES :] = attempts[at * ATTEMPT_BYTES : (at + 1) * ATTEMPT_BYTES]
            self._latest.extend([-1] * (map_index + 1 - len(self._latest)))
            self._latest[map_index] = -1 if at in lost else entry
            (self._lost.add if at in lost else self._lost.discard)(map_index)
            # This comes last, so that an entry which Ctrl-C interrupts is taken again.
            self.maps.append(map_index)


def _columns_of(reply: WatchShuffleReply) -> WinnerColumns:
    return WinnerColumns(
        maps=[winner.map for winner in reply.winners],
        attempts=b"".join(
            bytes.fromhex(winner.attempt).ljust(ATTEMPT_BYTES, b"\0") for winner in reply.winners
        ),
        lost=[at for at, winner in enumerate(reply.winners) if winner.lost],
    )
