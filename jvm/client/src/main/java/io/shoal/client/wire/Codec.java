package io.shoal.client.wire;

/** The ordinal is the number in a batch's header. */
public enum Codec {
    NONE,
    LZ4,
    ZSTD;

    /** Gives the codec to write with. Any shuffle takes batches with none, also one whose codec is unknown here. */
    public static Codec forWriting(int number) {
        return number >= 0 && number < values().length ? values()[number] : NONE;
    }
}
