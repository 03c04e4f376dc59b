package io.shoal.client.read;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Keeps the next few ranges of a read opened. Each holds one chunk. */
final class Openings implements AutoCloseable {
    private static final int RANGES_AHEAD = 4;

    private final Reading reading;
    private final int to;
    private final Map<Integer, Opening> byRange = new ConcurrentHashMap<>();
    /** The first partition of the first range that is not yet opened. */
    private int next;

    Openings(Reading reading, int from, int to) {
        this.reading = reading;
        this.to = to;
        next = from;
    }

    /** Gives this range's, or null if it has none, and opens those that follow. */
    Opening get(int range) {
        while (next < to && reading.view().rangeOf(next) < range + RANGES_AHEAD) {
            int ahead = reading.view().rangeOf(next);
            int end = Math.min(to, reading.view().endOf(ahead));
            Opening opening = Opening.of(reading, ahead, next, end);
            if (opening != null) byRange.put(ahead, opening);
            next = end;
        }
        return byRange.get(range);
    }

    /** Gives up this range's. Its cursor is given back if it is at the {@code chosen} copy, and is otherwise closed. */
    Cursor take(int range, CopyWalk.Source chosen) {
        Opening opening = byRange.remove(range);
        if (opening == null) return null;
        if (chosen != null && opening.isAt(chosen)) return opening.cursor();
        opening.cursor().close();
        return null;
    }

    /** It may come from another thread. */
    @Override
    public void close() {
        for (int range : byRange.keySet()) take(range, null);
    }
}
