package io.shoal.spark.comet;

import com.google.common.io.ByteStreams;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Limits;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * Cuts what Comet has written into its blocks. A block is a length of 8 bytes, little-endian, and then that many bytes,
 * which hold one compressed Arrow batch.
 *
 * <p>Each block becomes one record. No smaller piece would do, since a read interleaves the records of different maps.
 */
final class BlockInput {
    private byte[] block = new byte[Long.BYTES];

    /** Gives the next block, which replaces the bytes of the last, or null at the end. */
    ByteBuffer next(InputStream partition) throws IOException {
        int found = ByteStreams.read(partition, block, 0, Long.BYTES);
        if (found == 0) return null;
        long length = ByteBuffer.wrap(block).order(ByteOrder.LITTLE_ENDIAN).getLong();
        if (found < Long.BYTES || length <= 0) throw new IOException("Comet's map output has a block without a length");
        if (length > Limits.MAX_RECORD_BYTES - Long.BYTES) {
            throw new ShoalException(
                    Code.LIMIT_EXCEEDED,
                    "a batch of Comet's has " + length + " bytes, and the limit is " + Limits.MAX_RECORD_BYTES
                            + ": lower spark.comet.batchSize and spark.comet.shuffle.jvm.batchSize");
        }
        int size = Long.BYTES + (int) length;
        if (block.length < size) block = Arrays.copyOf(block, size + size / 8);
        ByteStreams.readFully(partition, block, Long.BYTES, (int) length);
        return ByteBuffer.wrap(block, 0, size);
    }
}
