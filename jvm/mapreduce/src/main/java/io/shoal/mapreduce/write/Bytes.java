package io.shoal.mapreduce.write;

import java.io.OutputStream;
import java.util.Arrays;

/** A growing array for one thread, without the locks of Java's and Hadoop's own. */
final class Bytes extends OutputStream {
    private byte[] array = new byte[256];
    private int length;

    byte[] array() {
        return array;
    }

    int length() {
        return length;
    }

    void clear() {
        length = 0;
    }

    @Override
    public void write(int value) {
        makeRoom(1);
        array[length++] = (byte) value;
    }

    @Override
    public void write(byte[] source, int offset, int size) {
        makeRoom(size);
        System.arraycopy(source, offset, array, length, size);
        length += size;
    }

    private void makeRoom(int size) {
        int needed = Math.addExact(length, size);
        if (needed > array.length) array = Arrays.copyOf(array, Math.max(needed, needed + needed / 4));
    }
}
