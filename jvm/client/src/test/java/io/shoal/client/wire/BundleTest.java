package io.shoal.client.wire;

import static io.shoal.client.Vectors.CODECS;
import static io.shoal.client.Vectors.bytes;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.shoal.client.AttemptId;
import io.shoal.client.Vectors;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

class BundleTest {
    private static final List<AttemptId> ATTEMPTS = Vectors.texts(CODECS.at("/attemptSet/attempts")).stream()
            .map(AttemptId::parse)
            .toList();
    private static final byte[] PUSHED = bytes(CODECS.at("/bundles/pushed"));

    @Test
    void bundlesAreWrittenAndRead() {
        List<byte[]> batches =
                pushedBatches().stream().map(HexFormat.of()::parseHex).toList();
        assertArrayEquals(PUSHED, BundleWriter.pack(batches, 0));
        assertEquals(pushedBatches(), batchesIn(PUSHED));
        assertEquals(
                Vectors.texts(CODECS.at("/bundles/fetchedBatches")), batchesIn(bytes(CODECS.at("/bundles/fetched"))));
    }

    @Test
    void noFlippedBitGivesAWrongBatch() {
        int stopped = 0;
        for (int bit = 0; bit < PUSHED.length * 8; bit++) {
            byte[] damaged = PUSHED.clone();
            damaged[bit / 8] ^= (byte) (1 << bit % 8);
            List<String> read = batchesIn(damaged);
            assertEquals(pushedBatches().subList(0, read.size()), read);
            if (read.size() < pushedBatches().size()) stopped++;
        }
        // One flag of the first entry says nothing that its differences do not.
        assertTrue(stopped >= PUSHED.length * 8 - 1);
    }

    private static List<String> pushedBatches() {
        List<String> batches = new ArrayList<>(Vectors.texts(CODECS.at("/attempt/batches")));
        batches.add(CODECS.at("/lz4/batch").asText());
        batches.add(CODECS.at("/attempt/manifest").asText());
        return batches;
    }

    private static List<String> batchesIn(byte[] bundle) {
        var reader = new BundleReader(bundle, bundle.length, ATTEMPTS);
        List<String> batches = new ArrayList<>();
        for (Batch batch = reader.next(); batch != null; batch = reader.next())
            batches.add(HexFormat.of().formatHex(batch.encode()));
        return batches;
    }
}
