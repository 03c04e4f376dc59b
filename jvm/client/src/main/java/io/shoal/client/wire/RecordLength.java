package io.shoal.client.wire;

/** The varint before each record. These run once a record, so they work on arrays with no stream between. */
public final class RecordLength {
    private RecordLength() {}

    /** The bytes that the varint takes. */
    public static int size(int length) {
        return (38 - Integer.numberOfLeadingZeros(length | 1)) / 7;
    }

    /** Gives the position after it. */
    public static int write(byte[] target, int position, int length) {
        int at = position;
        int rest = length;
        for (; rest >>> 7 != 0; rest >>>= 7) target[at++] = (byte) (rest | 0x80);
        target[at] = (byte) rest;
        return at + 1;
    }

    /** Gives -1 unless the bytes are whole records. */
    static int count(byte[] source, int position, int end) {
        int records = 0;
        for (int at = position; at != end; records++) {
            int length = read(source, at, end);
            if (length < 0 || length > end - at - size(length)) return -1;
            at += size(length) + length;
        }
        return records;
    }

    /** Gives a negative number if there is no whole varint of 31 bits before {@code end}. */
    public static int read(byte[] source, int position, int end) {
        int length = 0;
        for (int at = position, shift = 0; at < end && shift <= 28; at++, shift += 7) {
            length |= (source[at] & 0x7f) << shift;
            if (source[at] >= 0) return shift == 28 && source[at] > 7 ? -1 : length;
        }
        return -1;
    }
}
