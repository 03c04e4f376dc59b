package io.shoal.client.wire;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.zip.DataFormatException;

/**
 * Compresses and decompresses for all of a client's threads. Each call borrows a context, so a writer or reader that is
 * abandoned holds no native memory.
 */
public final class Zstd implements AutoCloseable {
    /** A client that decodes zstd lists this when it creates or opens a shuffle. */
    public static final String FEATURE = "zstd";

    private static final int MAX_IDLE_CONTEXTS = 4 * Runtime.getRuntime().availableProcessors();
    private static final int FLAGS_OFFSET = 4;
    /** A frame's header states the content size if it has any of these flags. */
    private static final int SIZE_FLAGS = 0xe0;

    private final int level;
    private final Deque<ZstdContext> idle = new ArrayDeque<>();
    private boolean closed;

    /** It loads nothing until it is first used. */
    public Zstd(int level) {
        this.level = level;
    }

    /** This is no less than the library's own bound. */
    public static int maxCompressedLength(int length) {
        return length + length / 256 + 64;
    }

    /** Gives the length of the frame in {@code target}, which must have {@link #maxCompressedLength} bytes. */
    public int compress(byte[] raw, int offset, int length, byte[] target) {
        ZstdContext context = borrow();
        try {
            return context.compress(raw, offset, length, target);
        } finally {
            giveBack(context);
        }
    }

    /** Gives the length of the raw payload in {@code target}, and writes no more than {@code limit} bytes there. */
    public int decompress(Batch batch, byte[] target, int limit) throws DataFormatException {
        if (batch.length() <= FLAGS_OFFSET || (batch.array()[batch.offset() + FLAGS_OFFSET] & SIZE_FLAGS) == 0) {
            throw new DataFormatException("it is no zstd frame that states its size");
        }
        ZstdContext context = borrow();
        try {
            return context.decompress(batch, target, limit);
        } finally {
            giveBack(context);
        }
    }

    /** A context that is in use is freed when its call ends. */
    @Override
    public synchronized void close() {
        closed = true;
        while (!idle.isEmpty()) idle.pop().close();
    }

    private ZstdContext borrow() {
        synchronized (this) {
            if (!idle.isEmpty()) return idle.pop();
        }
        try {
            return new ZstdContext(level);
        } catch (LinkageError failure) {
            throw new ShoalException(
                    Code.UNSUPPORTED,
                    "a zstd shuffle needs com.github.luben:zstd-jni 1.5.0-4 or later on the class path: " + failure,
                    failure);
        }
    }

    private synchronized void giveBack(ZstdContext context) {
        if (closed || idle.size() == MAX_IDLE_CONTEXTS) context.close();
        else idle.push(context);
    }
}
