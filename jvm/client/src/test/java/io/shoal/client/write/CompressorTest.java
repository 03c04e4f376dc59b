package io.shoal.client.write;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.shoal.client.wire.Codec;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CompressorTest {
    private static final int BYTES = 8192;

    private final Compressor lz4 = Compressor.of(Codec.LZ4, null);
    private final byte[] zeros = new byte[BYTES];
    private final byte[] noise = new byte[BYTES];

    CompressorTest() {
        new Random(1).nextBytes(noise);
    }

    private long compressed(byte[] batch, int times) {
        return IntStream.range(0, times)
                .filter(time -> lz4.compress(batch, 0, BYTES) >= 0)
                .count();
    }

    @Test
    void takesUpCompressionAgainSoonAfterTheDataChanges() {
        assertEquals(0, compressed(noise, 1000));
        long count = compressed(zeros, 100);
        assertTrue(count > 85 && count < 100, count + " were compressed");
    }

    @Test
    void missesNothingInDataThatIsMixed() {
        for (int round = 0; round < 20; round++) {
            assertEquals(0, compressed(noise, 10));
            assertEquals(1, compressed(zeros, 1));
        }
    }
}
