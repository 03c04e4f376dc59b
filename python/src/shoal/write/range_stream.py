"""One attempt's batches for one range, from encoding to acknowledgement. There is no I/O here."""

from collections import Counter, deque
from typing import Literal, NamedTuple

from shoal.wire.batch import HEADER_BYTES, Batch
from shoal.wire.messages import Location, StreamLength

# This is what became of a section: the worker's answer, or how its connection failed.
SendResult = Literal["stored", "busy", "gap", "closed", "broken"]
RetryAction = Literal["back off", "retry", "revive"]


class Section(NamedTuple):
    stream: "RangeStream"
    position: int
    # Each batch comes after its header.
    batches: list[tuple[bytes, Batch]]
    size_bytes: int


def size_of(batch: Batch) -> int:
    return HEADER_BYTES + len(batch.payload)


class RangeStream:
    """A batch leaves the queue only when it is acknowledged, so none is forgotten after a failure."""

    def __init__(self, range_index: int) -> None:
        self.range = range_index
        self.location = Location()
        self.failed_epoch = 0
        self.paused_until = 0.0
        # These count the actions taken since the last acknowledgement.
        self.retries: Counter[RetryAction] = Counter()
        self._unsent: deque[tuple[bytes, Batch]] = deque()
        self._sent: deque[tuple[bytes, Batch]] = deque()
        # This is the position of the first batch that is not acknowledged.
        self._acknowledged = 0
        self._in_flight = 0
        self._failures: set[SendResult] = set()
        self._lengths: dict[int, int] = {}

    @property
    def idle(self) -> bool:
        return self._in_flight == 0

    @property
    def empty(self) -> bool:
        return self.idle and not self._unsent and not self._sent

    @property
    def can_send(self) -> bool:
        routed = self.location.epoch > self.failed_epoch and not self.paused_until
        return routed and bool(self._unsent) and not self._failures

    def lengths(self) -> list[StreamLength]:
        """Gives how much was acknowledged in each epoch."""
        return [StreamLength(epoch=epoch, length=length) for epoch, length in self._lengths.items()]

    def enqueue(self, batch: Batch) -> None:
        self._unsent.append((batch.header(), batch))

    def move_to(self, location: Location) -> None:
        """The stream must be idle. A new epoch is a new stream, of the batches not yet acknowledged."""
        if location.epoch != self.location.epoch:
            self._acknowledged = 0
        self.location = location

    def take(self, max_bytes: int, at_least_one: bool) -> Section | None:
        count = size_bytes = 0
        for _, batch in self._unsent:
            if size_bytes + size_of(batch) > max_bytes and (count or not at_least_one):
                break
            count += 1
            size_bytes += size_of(batch)
        if count == 0:
            return None
        batches = [self._unsent.popleft() for _ in range(count)]
        section = Section(self, self._acknowledged + len(self._sent), batches, size_bytes)
        self._sent += batches
        self._in_flight += 1
        return section

    def settle(self, section: Section, result: SendResult) -> list[Batch]:
        """Gives the batches that this acknowledges."""
        self._in_flight -= 1
        if result != "stored":
            self._failures.add(result)
            return []
        count = section.position + len(section.batches) - self._acknowledged
        if count <= 0:
            return []
        self._acknowledged += count
        self._lengths[self.location.epoch] = self._acknowledged
        self.retries.clear()
        return [self._sent.popleft()[1] for _ in range(count)]

    def rewind(self) -> RetryAction | None:
        """The stream must be idle. After a failure, this says what to do before it sends again."""
        if not self._failures:
            return None
        action = self._next_action()
        self._failures.clear()
        self._unsent.extendleft(reversed(self._sent))
        self._sent.clear()
        self.retries[action] += 1
        if action == "revive":
            self.failed_epoch = self.location.epoch
        return action

    def _next_action(self) -> RetryAction:
        if "closed" in self._failures:
            return "revive"
        # A reset may be no more than an idle connection being closed, and finding out costs little.
        if "broken" in self._failures:
            return "revive" if self.retries["retry"] else "retry"
        # A gap that no busy reply explains means that the copy lacks what it once acknowledged.
        return "back off" if "busy" in self._failures else "revive"
