package io.shoal.client.wire;

import io.shoal.client.AttemptId;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32;

/**
 * A batch, whose stored payload lies in an array. Its header is little-endian:
 *
 * <pre>
 *  0 CRC-32 of all the rest    12 partition    24 records     30 kind
 *  4 stored length             16 map          28 codec       31 zero
 *  8 raw length                20 number       29 fragment    32 attempt (16 bytes)
 * </pre>
 */
public record Batch(Header header, byte[] array, int offset, int length) {
    public static final int HEADER_BYTES = 48;
    public static final int MANIFEST_PARTITION = -1;

    public static final int RECORDS = 0;
    public static final int WRAPPED = 1;
    public static final int MANIFEST = 2;

    /** Fragment flags: it continues a record, and the record goes on in the next batch. */
    public static final int CONTINUES = 1;

    public static final int GOES_ON = 2;

    public record Header(
            AttemptId attempt,
            int map,
            int partition,
            int number,
            int records,
            int rawLength,
            int codec,
            int fragment,
            int kind) {}

    /** Gives null if no whole batch with a right checksum lies between {@code at} and {@code end}. */
    public static Batch decode(byte[] array, int at, int end) {
        if (end - at < HEADER_BYTES) return null;
        ByteBuffer bytes = ByteBuffer.wrap(array).order(ByteOrder.LITTLE_ENDIAN);
        int length = bytes.getInt(at + 4);
        if (length < 0 || length > end - at - HEADER_BYTES) return null;
        if (bytes.getInt(at) != checksum(array, at, HEADER_BYTES + length)) return null;
        var header = new Header(
                new AttemptId(Long.reverseBytes(bytes.getLong(at + 32)), Long.reverseBytes(bytes.getLong(at + 40))),
                bytes.getInt(at + 16),
                bytes.getInt(at + 12),
                bytes.getInt(at + 20),
                bytes.getInt(at + 24),
                bytes.getInt(at + 8),
                array[at + 28],
                array[at + 29],
                array[at + 30]);
        return new Batch(header, array, at + HEADER_BYTES, length);
    }

    public byte[] encode() {
        ByteBuffer bytes = headerIn(sizeBytes()).put(array, offset, length);
        return bytes.putInt(0, checksum(bytes.array(), 0, sizeBytes())).array();
    }

    /** Gives the checksum that it has when it is whole. */
    int checksum() {
        var crc = new CRC32();
        crc.update(headerIn(HEADER_BYTES).array(), 4, HEADER_BYTES - 4);
        crc.update(array, offset, length);
        return (int) crc.getValue();
    }

    private ByteBuffer headerIn(int capacity) {
        return ByteBuffer.allocate(capacity)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putInt(0)
                .putInt(length)
                .putInt(header.rawLength)
                .putInt(header.partition)
                .putInt(header.map)
                .putInt(header.number)
                .putInt(header.records)
                .putInt(header.codec | header.fragment << 8 | header.kind << 16)
                .putLong(Long.reverseBytes(header.attempt.high()))
                .putLong(Long.reverseBytes(header.attempt.low()));
    }

    public int sizeBytes() {
        return HEADER_BYTES + length;
    }

    private static int checksum(byte[] array, int at, int sizeBytes) {
        var crc = new CRC32();
        crc.update(array, at + 4, sizeBytes - 4);
        return (int) crc.getValue();
    }
}
