package io.shoal.client.write;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.shoal.client.write.RangeStream.RetryAction;
import io.shoal.client.write.RangeStream.Section;
import io.shoal.client.write.RangeStream.SendResult;
import io.shoal.protocol.Location;
import io.shoal.protocol.StreamLength;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RangeStreamTest {
    private final RangeStream stream = new RangeStream(0);

    RangeStreamTest() {
        for (byte name = 0; name < 3; name++) stream.enqueue(new byte[] {name});
        stream.moveTo(Location.newBuilder().setEpoch(1).build());
    }

    private Section one() {
        return stream.take(0, true);
    }

    @Test
    void aNewEpochNumbersWhatIsUnacknowledgedFromZero() {
        stream.settle(one(), SendResult.STORED);
        stream.settle(one(), SendResult.CLOSED);
        assertFalse(stream.canSend());
        assertEquals(RetryAction.REVIVE, stream.rewind());
        assertEquals(1, stream.failedEpoch());

        stream.moveTo(Location.newBuilder().setEpoch(2).build());
        Section rest = stream.take(100, true);
        assertEquals(0, rest.position());
        assertEquals(
                List.of(1, 2),
                rest.batches().stream().map(batch -> (int) batch[0]).toList());
        assertEquals(2, stream.settle(rest, SendResult.STORED));
        assertTrue(stream.isEmpty());
        assertEquals(
                List.of(1, 2),
                stream.lengths().stream().map(StreamLength::getLength).toList());
    }

    @Test
    void acknowledgementsAreCumulativeInAnyOrder() {
        Section first = one();
        assertEquals(2, stream.settle(one(), SendResult.STORED));
        assertEquals(0, stream.settle(first, SendResult.STORED));
        assertEquals(2, one().position());
    }

    @ParameterizedTest
    @CsvSource({"BUSY, GAP, BACK_OFF", "GAP, GAP, REVIVE", "BROKEN, GAP, RETRY", "BUSY, CLOSED, REVIVE"})
    void failuresCallForOneRemedy(SendResult first, SendResult second, RetryAction action) {
        List<Section> sent = List.of(one(), one());
        stream.settle(sent.get(0), first);
        stream.settle(sent.get(1), second);
        assertEquals(action, stream.rewind());
        assertEquals(0, one().position());
    }

    @Test
    void aSecondBrokenConnectionCallsForARevive() {
        stream.settle(one(), SendResult.BROKEN);
        stream.rewind();
        stream.settle(one(), SendResult.BROKEN);
        assertEquals(RetryAction.REVIVE, stream.rewind());
    }
}
