package io.shoal.client.wire;

import io.netty.buffer.ByteBuf;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/** Cuts a connection's bytes into frames. Each payload is copied once, straight to its own array. */
public final class FrameReader {
    private final IntFunction<byte[]> payloads;
    private final Consumer<Frame> listener;
    private final ByteBuffer prefix = ByteBuffer.allocate(Frame.PREFIX_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    private boolean greeted;
    private boolean checksums;
    private ByteBuffer message;
    private ByteBuffer payload;

    /** {@code payloads} gives an array of at least the size asked for. */
    public FrameReader(IntFunction<byte[]> payloads, Consumer<Frame> listener) {
        this.payloads = payloads;
        this.listener = listener;
    }

    public void read(ByteBuf input) {
        while (fill(prefix, input)) {
            if (message == null) begin();
            if (!fill(message, input)) return;
            if (payload == null) admit();
            if (!fill(payload, input)) return;
            var frame =
                    new Frame(prefix.getInt(0), prefix.getInt(4), message.array(), payload.array(), payload.limit());
            prefix.clear();
            message = null;
            payload = null;
            listener.accept(frame);
        }
    }

    public boolean isWithinFrame() {
        return prefix.position() > 0;
    }

    private void begin() {
        int messageBytes = prefix.getInt(8);
        int payloadBytes = prefix.getInt(12);
        if (!greeted && prefix.getInt(0) != Frame.HELLO) {
            throw new ShoalException(Code.UNAVAILABLE, "it does not speak Shoal's protocol");
        }
        if (Integer.compareUnsigned(messageBytes, Limits.MAX_MESSAGE_BYTES) > 0
                || Integer.compareUnsigned(payloadBytes, Limits.MAX_PAYLOAD_BYTES) > 0) {
            throw new ShoalException(Code.UNAVAILABLE, "it sent an oversized frame");
        }
        message = ByteBuffer.allocate(messageBytes);
    }

    /** The payload's length is believed only when the checksum holds. */
    private void admit() {
        if (!greeted) checksums = MessageChecksum.isAnnouncedIn(message.array());
        greeted = true;
        if (checksums && !MessageChecksum.holds(prefix.array(), message.array())) {
            throw new ShoalException(Code.UNAVAILABLE, "a message failed its checksum");
        }
        int payloadBytes = prefix.getInt(12);
        payload = ByteBuffer.wrap(payloads.apply(payloadBytes), 0, payloadBytes);
    }

    private static boolean fill(ByteBuffer target, ByteBuf input) {
        int count = Math.min(target.remaining(), input.readableBytes());
        input.readBytes(target.array(), target.position(), count);
        return !target.position(target.position() + count).hasRemaining();
    }
}
