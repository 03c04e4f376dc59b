package io.shoal.client.net;

import io.shoal.client.wire.Limits;
import java.util.ArrayDeque;
import java.util.List;
import java.util.stream.Stream;

/**
 * Large arrays for reuse, since fresh ones must be zeroed and then burden the collector. An array that is never given
 * back is simply collected.
 */
public final class Spares {
    private static final int SMALLEST_BYTES = 16 * 1024;

    private final long limitBytes =
            Math.min(64L * Limits.MIB, Runtime.getRuntime().maxMemory() / 16);
    /** By the logarithm of their size. */
    private final List<ArrayDeque<byte[]>> shelves =
            Stream.generate(ArrayDeque<byte[]>::new).limit(Integer.SIZE).toList();

    private long heldBytes;

    /** The size of the array that {@link #take} gives. */
    public static int sizeFor(int minBytes) {
        return minBytes < SMALLEST_BYTES ? minBytes : Integer.highestOneBit(minBytes - 1) << 1;
    }

    /** Its content is arbitrary. */
    public byte[] take(int minBytes) {
        int size = sizeFor(minBytes);
        byte[] spare = size < SMALLEST_BYTES ? null : poll(size);
        return spare == null ? new byte[size] : spare;
    }

    /** For an array from {@link #take}, which nothing may use afterwards. */
    public void give(byte[] array) {
        if (array.length < SMALLEST_BYTES) return;
        synchronized (this) {
            // Sizes that were wanted earlier make way for those that are wanted now.
            for (ArrayDeque<byte[]> shelf : shelves) {
                while (heldBytes + array.length > limitBytes && !shelf.isEmpty())
                    heldBytes -= shelf.removeLast().length;
            }
            shelves.get(Integer.numberOfTrailingZeros(array.length)).push(array);
            heldBytes += array.length;
        }
    }

    private synchronized byte[] poll(int size) {
        byte[] spare = shelves.get(Integer.numberOfTrailingZeros(size)).poll();
        if (spare != null) heldBytes -= size;
        return spare;
    }
}
