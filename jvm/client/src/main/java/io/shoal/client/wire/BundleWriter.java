package io.shoal.client.wire;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/** Packs one attempt's batches into a bundle, as docs/wire-protocol.md has it. */
public final class BundleWriter {
    public static final String FEATURE = "bundles";
    /** Batches that are smaller than this on average are worth bundling. */
    public static final int TINY_BYTES = 1024;

    static final int DETAILED = 1;
    static final int NUMBERED = 2;
    static final int NEXT_ATTEMPT = 4;
    static final int OTHER_ATTEMPT = 8;
    static final int FAR = 15;
    static final int CRC_BYTES = 4;

    private final ByteBuf out;
    private int lastPartition;
    private int lastMap;

    private BundleWriter(int capacity) {
        out = Unpooled.buffer(capacity);
    }

    /** The batches are whole, and have {@code sizeBytes} in all. */
    public static byte[] pack(List<byte[]> batches, int sizeBytes) {
        var writer = new BundleWriter(sizeBytes);
        for (byte[] batch : batches) writer.add(batch);
        return ByteBufUtil.getBytes(writer.out);
    }

    private void add(byte[] batch) {
        ByteBuffer header = ByteBuffer.wrap(batch).order(ByteOrder.LITTLE_ENDIAN);
        int payloadBytes = batch.length - Batch.HEADER_BYTES;
        int rawLength = header.getInt(8);
        int records = header.getInt(24);
        boolean plain = header.getInt(28) == 0
                && rawLength == payloadBytes
                && records == RecordLength.count(batch, Batch.HEADER_BYTES, batch.length);

        writePlace(plain, header.getInt(12), header.getInt(16), header.getInt(20));
        int detailBytes = plain ? 0 : 1 + RecordLength.size(records) + RecordLength.size(rawLength);
        writeVarint(CRC_BYTES + detailBytes + payloadBytes);
        out.writeBytes(batch, 0, CRC_BYTES);
        if (!plain) {
            out.writeByte(batch[28] | batch[29] << 4 | batch[30] << 6);
            writeVarint(records);
            writeVarint(rawLength);
        }
        out.writeBytes(batch, Batch.HEADER_BYTES, payloadBytes);
    }

    private void writePlace(boolean plain, int partition, int map, int number) {
        int step = (int) Math.min(Integer.toUnsignedLong(partition - lastPartition), FAR);
        out.writeByte((plain ? 0 : DETAILED)
                | (number == 0 ? 0 : NUMBERED)
                | (map == lastMap ? 0 : OTHER_ATTEMPT)
                | step << 4);
        if (step == FAR) writeDifference(partition - lastPartition);
        if (map != lastMap) {
            writeDifference(0);
            writeDifference(map - lastMap);
        }
        if (number != 0) writeVarint(number);
        lastPartition = partition;
        lastMap = map;
    }

    private void writeDifference(int difference) {
        writeVarint(difference << 1 ^ difference >> 31);
    }

    private void writeVarint(int value) {
        out.ensureWritable(RecordLength.size(value));
        out.writerIndex(RecordLength.write(out.array(), out.writerIndex(), value));
    }
}
