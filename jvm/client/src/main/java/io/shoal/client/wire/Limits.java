package io.shoal.client.wire;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.nio.charset.StandardCharsets;

/** The protocol's limits, as in docs/wire-protocol.md, and the checks of a caller's arguments. */
public final class Limits {
    public static final int MIB = 1 << 20;
    public static final int MAX_MAPS = 1 << 20;
    public static final int MAX_PARTITIONS = 1 << 20;
    public static final int MAX_SECTIONS = 1024;
    public static final int MAX_NAME_BYTES = 1024;
    public static final int MAX_RECORD_BYTES = 256 * MIB;
    public static final int MAX_BATCH_BYTES = 4 * MIB;
    public static final int MAX_PAYLOAD_BYTES = 16 * MIB;
    public static final int MAX_MESSAGE_BYTES = 64 * MIB;

    private Limits() {}

    public static void check(String name, long value, long min, long max) {
        if (value < min || value > max) {
            throw new ShoalException(
                    Code.INVALID_ARGUMENT, name + " must be from " + min + " to " + max + ", not " + value);
        }
    }

    public static <T> T required(String name, T value) {
        if (value == null) throw new ShoalException(Code.INVALID_ARGUMENT, name + " must not be null");
        return value;
    }

    /** Cuts an engine's text to what a name may hold: whole characters, of which each takes at most 4 bytes. */
    public static String fitName(String text) {
        int[] kept = required("a text", text)
                .codePoints()
                .filter(point -> Character.getType(point) != Character.SURROGATE)
                .limit(MAX_NAME_BYTES / 4)
                .toArray();
        return new String(kept, 0, kept.length);
    }

    /** Half of a surrogate pair would travel as a question mark, and so make two names one. */
    public static void checkName(String name, String text) {
        if (!StandardCharsets.UTF_8.newEncoder().canEncode(required(name, text))) {
            throw new ShoalException(Code.INVALID_ARGUMENT, name + " must be well-formed Unicode");
        }
        check("the bytes of " + name, text.getBytes(StandardCharsets.UTF_8).length, 1, MAX_NAME_BYTES);
    }
}
