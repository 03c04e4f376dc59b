package io.shoal.client.wire;

import static io.shoal.client.wire.BundleWriter.DETAILED;
import static io.shoal.client.wire.BundleWriter.FAR;
import static io.shoal.client.wire.BundleWriter.NEXT_ATTEMPT;
import static io.shoal.client.wire.BundleWriter.NUMBERED;
import static io.shoal.client.wire.BundleWriter.OTHER_ATTEMPT;

import com.google.protobuf.CodedInputStream;
import io.shoal.client.AttemptId;
import java.io.IOException;
import java.util.List;

/** Gives the batches of a bundle, each checked against the checksum that its writer made of it whole. */
public final class BundleReader {
    private final byte[] array;
    private final int end;
    private final List<AttemptId> attempts;
    private final CodedInputStream input;
    private int partition;
    private int attempt;
    private int map;

    /** The bundle names each attempt by its index in {@code attempts}. */
    public BundleReader(byte[] array, int end, List<AttemptId> attempts) {
        this.array = array;
        this.end = end;
        this.attempts = attempts;
        input = CodedInputStream.newInstance(array, 0, end);
    }

    private int position() {
        return input.getTotalBytesRead();
    }

    /** Gives null if the next batch is damaged or cut short. */
    public Batch next() {
        try {
            int flags = input.readRawByte() & 0xff;
            partition += flags >> 4 == FAR ? input.readSInt32() : flags >> 4;
            if ((flags & OTHER_ATTEMPT) != 0) {
                attempt += input.readSInt32();
                map += input.readSInt32();
            } else if ((flags & NEXT_ATTEMPT) != 0) {
                attempt++;
                map++;
            }
            int number = (flags & NUMBERED) == 0 ? 0 : input.readRawVarint32();
            int sizeBytes = input.readRawVarint32();
            if (attempt < 0 || attempt >= attempts.size() || sizeBytes < 0 || sizeBytes > end - position()) return null;
            return readShort((flags & DETAILED) != 0, number, position() + sizeBytes);
        } catch (IOException cutShort) {
            return null;
        }
    }

    private Batch readShort(boolean detailed, int number, int to) throws IOException {
        int crc = input.readRawLittleEndian32();
        int traits = detailed ? input.readRawByte() & 0xff : 0;
        int records = detailed ? input.readRawVarint32() : RecordLength.count(array, position(), to);
        int rawLength = detailed ? input.readRawVarint32() : to - position();
        int from = position();
        input.skipRawBytes(to - from);
        var header = new Batch.Header(
                attempts.get(attempt),
                map,
                partition,
                number,
                records,
                rawLength,
                traits & 15,
                traits >> 4 & 3,
                traits >> 6);
        var batch = new Batch(header, array, from, to - from);
        return batch.checksum() == crc ? batch : null;
    }
}
