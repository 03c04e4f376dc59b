package io.shoal.client.wire;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/**
 * A frame: its type, id, message length and payload length as little-endian u32, then a protobuf message that ends
 * in its {@link MessageChecksum}, then batches.
 *
 * @param payload holds them in its first {@code payloadBytes}
 */
public record Frame(int type, int id, byte[] message, byte[] payload, int payloadBytes) {
    public static final int PREFIX_BYTES = 16;
    public static final int VERSION = 1;

    public static final int HELLO = 0x4c4f4853;
    public static final int REPLY = 1;
    public static final int FAILURE = 2;
    public static final int PING = 3;
    public static final int PUSH = 4;
    public static final int DISCARD = 6;
    public static final int MANIFESTS = 7;
    public static final int FETCH = 8;
    public static final int NEXT = 10;
    public static final int CLOSE_CURSOR = 11;
    public static final int AUTHENTICATE = 12;

    public static ByteBuf encode(ByteBufAllocator allocator, int type, int id, byte[] message, List<byte[]> batches) {
        int payloadBytes = 0;
        for (byte[] batch : batches) payloadBytes += batch.length;
        ByteBuffer checked = littleEndian(message.length + MessageChecksum.FIELD_BYTES)
                .put(message)
                .putShort(MessageChecksum.TAG_BYTES);
        ByteBuffer prefix = littleEndian(PREFIX_BYTES)
                .putInt(type)
                .putInt(id)
                .putInt(checked.capacity())
                .putInt(payloadBytes);
        checked.putInt(MessageChecksum.of(prefix.array(), checked.array()));
        ByteBuf frame = allocator
                .buffer(PREFIX_BYTES + checked.capacity() + payloadBytes)
                .writeBytes(prefix.array())
                .writeBytes(checked.array());
        for (byte[] batch : batches) frame.writeBytes(batch);
        return frame;
    }

    private static ByteBuffer littleEndian(int sizeBytes) {
        return ByteBuffer.allocate(sizeBytes).order(ByteOrder.LITTLE_ENDIAN);
    }
}
