package io.shoal.client.wire;

/** The ordinal is the number in a batch's header. */
public enum Codec {
    NONE,
    LZ4
}
