package io.shoal.client.wire;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.zip.DataFormatException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ZstdTest {
    private static final byte[] TEXT = new Random(1)
            .ints(2000, 0, 100)
            .mapToObj(number -> "order " + number)
            .collect(Collectors.joining(", "))
            .getBytes(StandardCharsets.UTF_8);

    @Test
    void aHigherLevelGivesASmallerFrame() {
        int fast = frame(TEXT, -5).length;
        int usual = frame(TEXT, 1).length;
        assertTrue(fast > usual && usual > frame(TEXT, 19).length);
    }

    @ParameterizedTest
    @ValueSource(ints = {256, 65_536, Limits.MAX_BATCH_BYTES})
    void noiseFitsTheBound(int length) throws DataFormatException {
        byte[] noise = new byte[length];
        new Random(length).nextBytes(noise);
        byte[] frame = frame(noise, 1);
        byte[] raw = new byte[length];
        try (var zstd = new Zstd(1)) {
            assertEquals(length, zstd.decompress(new Batch(null, frame, 0, frame.length), raw, length));
        }
        assertArrayEquals(noise, raw);
    }

    @Test
    void aMutatedFrameWritesNothingPastTheLimit() {
        var random = new Random(2);
        byte[] whole = frame(TEXT, 1);
        int refused = 0;
        try (var zstd = new Zstd(1)) {
            for (int run = 0; run < 2000; run++) {
                byte[] frame = whole.clone();
                frame[random.nextInt(random.nextBoolean() ? 12 : frame.length)] = (byte) random.nextInt();
                int limit = random.nextBoolean() ? TEXT.length : random.nextInt(TEXT.length);
                byte[] target = new byte[TEXT.length + 64];
                try {
                    assertTrue(zstd.decompress(new Batch(null, frame, 0, frame.length), target, limit) <= limit);
                } catch (DataFormatException refusal) {
                    refused++;
                }
                assertArrayEquals(new byte[target.length - limit], Arrays.copyOfRange(target, limit, target.length));
            }
        }
        assertTrue(refused > 0 && refused < 2000);
    }

    private static byte[] frame(byte[] raw, int level) {
        byte[] target = new byte[Zstd.maxCompressedLength(raw.length)];
        try (var zstd = new Zstd(level)) {
            return Arrays.copyOf(target, zstd.compress(raw, 0, raw.length, target));
        }
    }
}
