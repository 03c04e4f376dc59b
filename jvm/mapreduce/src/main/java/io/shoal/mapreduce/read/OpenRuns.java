package io.shoal.mapreduce.read;

import io.shoal.mapreduce.common.Piece;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Puts sorted runs together from their pieces, which arrive mixed with those of other maps. The start of a sorted run is
 * one too, so the longest is passed on as it is whenever they take too much memory.
 */
final class OpenRuns {
    interface Sink {
        void accept(List<byte[]> pieces, long bytes) throws IOException, InterruptedException;
    }

    private static final class Run {
        private final List<byte[]> pieces = new ArrayList<>();
        private long bytes;
    }

    private final Map<Integer, Run> byMap = new HashMap<>();
    private final long limitBytes;
    private final Sink sink;
    private long heldBytes;

    OpenRuns(long limitBytes, Sink sink) {
        this.limitBytes = limitBytes;
        this.sink = sink;
    }

    void add(int map, byte[] piece, int offset, int length) throws IOException, InterruptedException {
        int last = offset + length - 1;
        Run run = byMap.computeIfAbsent(map, absent -> new Run());
        run.pieces.add(Arrays.copyOfRange(piece, offset, last));
        run.bytes += length - 1;
        heldBytes += length - 1;
        if (piece[last] == Piece.ENDS_RUN) passOn(map);
        while (heldBytes > limitBytes)
            passOn(Collections.max(byMap.keySet(), Comparator.comparing(one -> byMap.get(one).bytes)));
    }

    private void passOn(int map) throws IOException, InterruptedException {
        Run run = byMap.remove(map);
        heldBytes -= run.bytes;
        sink.accept(run.pieces, run.bytes);
    }
}
