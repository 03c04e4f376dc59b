package io.shoal.client.net;

import static com.google.common.collect.ImmutableList.toImmutableList;

import io.shoal.client.wire.Limits;
import java.util.ArrayDeque;
import java.util.List;
import java.util.stream.Stream;

/**
 * Large arrays for reuse, since fresh ones must be zeroed and then burden the collector. An array that is never given
 * back is simply collected.
 */
public final class SpareArrays {
    private static final int SMALLEST_BYTES = 16 * 1024;

    private final long limitBytes =
            Math.min(64L * Limits.MIB, Runtime.getRuntime().maxMemory() / 16);
    /** The index is the logarithm of the arrays' size. */
    private final List<ArrayDeque<byte[]>> bySize =
            Stream.generate(ArrayDeque<byte[]>::new).limit(Integer.SIZE).collect(toImmutableList());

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

    /** Takes back an array from {@link #take}, which nothing may use afterwards. */
    public void give(byte[] array) {
        if (array.length < SMALLEST_BYTES) return;
        synchronized (this) {
            // Sizes that were wanted earlier make way for those that are wanted now.
            for (ArrayDeque<byte[]> arrays : bySize) {
                while (heldBytes + array.length > limitBytes && !arrays.isEmpty())
                    heldBytes -= arrays.removeLast().length;
            }
            bySize.get(Integer.numberOfTrailingZeros(array.length)).push(array);
            heldBytes += array.length;
        }
    }

    private synchronized byte[] poll(int size) {
        byte[] spare = bySize.get(Integer.numberOfTrailingZeros(size)).poll();
        if (spare != null) heldBytes -= size;
        return spare;
    }
}
