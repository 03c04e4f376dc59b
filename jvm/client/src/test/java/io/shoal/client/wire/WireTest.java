package io.shoal.client.wire;

import static io.shoal.client.Vectors.CODECS;
import static io.shoal.client.Vectors.bytes;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.shoal.client.AttemptId;
import io.shoal.client.ShoalException;
import io.shoal.client.Vectors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

class WireTest {
    private static final JsonNode FRAME = CODECS.get("frame");
    private static final byte[] HELLO = bytes(CODECS.get("hello"));
    private static final byte[] CHECKED_HELLO = bytes(CODECS.at("/checksummed/hello"));
    private static final byte[] CHECKED_FRAME = bytes(CODECS.at("/checksummed/frame"));

    @Test
    void recordLengths() {
        for (JsonNode vector : CODECS.get("lengths")) {
            int length = vector.get("length").asInt();
            byte[] written = new byte[RecordLength.size(length)];
            assertEquals(written.length, RecordLength.write(written, 0, length));
            assertArrayEquals(bytes(vector.get("bytes")), written);
            assertEquals(length, RecordLength.read(written, 0, written.length));
            assertTrue(RecordLength.read(written, 0, written.length - 1) < 0);
        }
    }

    @Test
    void aSetOfAttempts() {
        JsonNode vector = CODECS.get("attemptSet");
        List<String> ids = Vectors.texts(vector.get("attempts"));
        var joined = Digests.join(ids.stream().map(AttemptId::parse).toList());
        assertEquals(vector.get("digest").asText(), Digests.of(joined));
        assertEquals(
                ids, Digests.split(joined).stream().map(AttemptId::toString).toList());
    }

    @Test
    void aBatchThatIsCutOrHasAnyBitFlippedIsRefused() {
        byte[] batch = bytes(FRAME.get("payload"));
        assertArrayEquals(batch, Batch.decode(batch, 0, batch.length).encode());
        for (int end = 0; end < batch.length; end++) assertNull(Batch.decode(batch, 0, end));
        for (int bit = 0; bit < batch.length * 8; bit++) {
            byte[] damaged = batch.clone();
            damaged[bit / 8] ^= (byte) (1 << bit % 8);
            assertNull(Batch.decode(damaged, 0, damaged.length));
        }
    }

    @Test
    void aFrameIsWritten() {
        ByteBuf frame = Frame.encode(
                UnpooledByteBufAllocator.DEFAULT,
                FRAME.get("type").asInt(),
                FRAME.get("id").asInt(),
                bytes(FRAME.get("message")),
                List.of(bytes(FRAME.get("payload"))));
        assertArrayEquals(CHECKED_FRAME, ByteBufUtil.getBytes(frame));
    }

    @Test
    void framesAreReadInPiecesOfAnySize() {
        for (int piece = 1; piece < 200; piece++) {
            ByteBuf input = Unpooled.copiedBuffer(HELLO, bytes(FRAME.get("bytes")), bytes(FRAME.get("bytes")));
            List<Frame> frames = new ArrayList<>();
            var reader = new FrameReader(size -> new byte[size + 3], frames::add);
            while (input.isReadable()) reader.read(input.readSlice(Math.min(piece, input.readableBytes())));
            assertEquals(
                    List.of(Frame.HELLO, Frame.PUSH, Frame.PUSH),
                    frames.stream().map(Frame::type).toList());
            Frame last = frames.get(2);
            assertEquals(FRAME.get("id").asInt(), last.id());
            assertArrayEquals(bytes(FRAME.get("message")), last.message());
            assertArrayEquals(bytes(FRAME.get("payload")), Arrays.copyOf(last.payload(), last.payloadBytes()));
        }
    }

    @Test
    void noFlippedBitInAPrefixOrAMessageIsActedOn() {
        byte[] sound = ByteBufUtil.getBytes(Unpooled.wrappedBuffer(CHECKED_HELLO, CHECKED_FRAME));
        assertEquals(2, framesIn(sound));
        for (int bit = 0; bit < (sound.length - bytes(FRAME.get("payload")).length) * 8; bit++) {
            // The zeros stand for what follows, which a length that has grown would take in.
            byte[] damaged = Arrays.copyOf(sound, 1 << 16);
            damaged[bit / 8] ^= (byte) (1 << bit % 8);
            assertEquals(bit / 8 < CHECKED_HELLO.length ? 0 : 1, framesIn(damaged), "bit " + bit);
        }
    }

    @Test
    void aPeerThatAnnouncedChecksumsMustSendThem() {
        assertEquals(1, framesIn(CHECKED_HELLO, bytes(FRAME.get("bytes"))));
    }

    @Test
    void aNonceThatEndsLikeAChecksumAnnouncesNone() {
        byte[] hello =
                HexFormat.of().parseHex("53484f4c000000000c00000000000000" + "0801" + "1a08" + "0102fd7f03040506");
        assertEquals(2, framesIn(hello, bytes(FRAME.get("bytes"))));
    }

    /** Counts those that are passed on before the input ends or is refused. */
    private static int framesIn(byte[]... parts) {
        List<Frame> frames = new ArrayList<>();
        try {
            new FrameReader(byte[]::new, frames::add).read(Unpooled.wrappedBuffer(parts));
        } catch (ShoalException refusal) {
            assertEquals(ShoalException.Code.UNAVAILABLE, refusal.code());
        }
        return frames.size();
    }

    @Test
    void aStrangerOrAnOversizedFrameIsRefused() {
        byte[] huge = new byte[Frame.PREFIX_BYTES];
        Arrays.fill(huge, (byte) 0xff);
        for (ByteBuf input : List.of(Unpooled.copiedBuffer(huge), Unpooled.copiedBuffer(HELLO, huge))) {
            assertThrows(ShoalException.class, () -> new FrameReader(byte[]::new, frame -> {}).read(input));
        }
    }
}
