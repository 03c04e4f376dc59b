package io.shoal.client.wire;

import com.google.protobuf.CodedInputStream;
import io.shoal.protocol.Hello;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.zip.CRC32;

/**
 * The last field of a frame's message: number 2047, a fixed32, which a decoder that does not know it skips. It holds
 * the CRC-32 of the frame's prefix and of all the message before it, with its own tag.
 */
public final class MessageChecksum {
    public static final String FEATURE = "message-crc";

    static final int FIELD_BYTES = 6;
    /** The tag's two bytes, 0xFD and 0x7F, as a little-endian number. */
    static final short TAG_BYTES = 0x7ffd;

    private static final int TAG = 2047 << 3 | 5;

    private MessageChecksum() {}

    /** Covers the prefix, and the message but for its last four bytes. */
    static int of(byte[] prefix, byte[] message) {
        var crc = new CRC32();
        crc.update(prefix, 0, prefix.length);
        crc.update(message, 0, message.length - Integer.BYTES);
        return (int) crc.getValue();
    }

    static boolean holds(byte[] prefix, byte[] message) {
        if (message.length < FIELD_BYTES) return false;
        ByteBuffer field = ByteBuffer.wrap(message, message.length - FIELD_BYTES, FIELD_BYTES)
                .order(ByteOrder.LITTLE_ENDIAN);
        return field.getShort() == TAG_BYTES && field.getInt() == of(prefix, message);
    }

    /**
     * Says whether a peer with this hello sends checksums. Either sign will do, since damage may have hit the other. The
     * fields are walked, because a random nonce can end in the tag's bytes.
     */
    static boolean isAnnouncedIn(byte[] hello) {
        try {
            CodedInputStream fields = CodedInputStream.newInstance(hello);
            int lastTag = 0;
            for (int tag = fields.readTag(); tag != 0 && fields.skipField(tag); tag = fields.readTag()) lastTag = tag;
            return lastTag == TAG || Hello.parseFrom(hello).getFeaturesList().contains(FEATURE);
        } catch (IOException malformed) {
            // No sound peer sends that, so it is left to fail its check.
            return true;
        }
    }
}
