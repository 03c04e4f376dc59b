package io.shoal.client.wire;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;

/** The protocol's limits, as in docs/wire-protocol.md. */
public final class Limits {
    public static final int MIB = 1 << 20;
    public static final int MAX_MAPS = 1 << 20;
    public static final int MAX_RECORD_BYTES = 256 * MIB;
    public static final int MAX_BATCH_BYTES = 4 * MIB;
    public static final int MAX_PAYLOAD_BYTES = 16 * MIB;
    public static final int MAX_MESSAGE_BYTES = 64 * MIB;

    private Limits() {}

    public static void check(String name, int value, int min, int max) {
        if (value < min || value > max) {
            throw new ShoalException(
                    Code.INVALID_ARGUMENT, name + " must be from " + min + " to " + max + ", not " + value);
        }
    }
}
