package io.shoal.client.read;

import io.shoal.client.wire.Batch;
import io.shoal.protocol.Fetch;
import io.shoal.protocol.ManifestReply;
import java.util.Arrays;
import java.util.List;

/**
 * The reader's rule: one counter per attempt, and a batch is taken only when its number equals the counter. That
 * removes duplicates, keeps write order, and lets a read resume anywhere. There is no I/O here.
 */
final class Counters {
    private static final int BATCH_BITS = 31;
    private static final int ATTEMPT_BITS = 20;

    private final int from;
    private final int to;
    /** Each non-empty pair is packed as its partition's distance from the first, its attempt and its batches. They ascend. */
    private final long[] pairs;
    // By attempt, for the current partition, whose pairs lie from `start` to `end`.
    private final int[] next;
    private final int[] totals;
    private int start;
    private int end;
    private int unfinished;
    /** The attempt whose record, spanning batches, is being put together, or -1. */
    private int assembling = -1;

    Counters(List<ManifestReply> answers, int attempts, int from, int to) {
        this.from = from;
        this.to = to;
        long[] all = new long
                [answers.stream().mapToInt(ManifestReply::getPartitionsCount).sum()];
        int count = 0;
        for (ManifestReply answer : answers) {
            for (int at = 0; at < answer.getPartitionsCount(); at++) {
                if (answer.getPartitions(at) >= to) continue;
                long pair = (long) (answer.getPartitions(at) - from) << ATTEMPT_BITS | answer.getAttempts(at);
                all[count++] = pair << BATCH_BITS | answer.getBatches(at);
            }
        }
        pairs = Arrays.copyOf(all, count);
        Arrays.sort(pairs);
        next = new int[attempts];
        totals = new int[attempts];
        nextPartition();
    }

    /** The partition after the last that these count. */
    int to() {
        return to;
    }

    /** Every counter equals its manifest. */
    boolean isDone() {
        return start == pairs.length;
    }

    /** The partition being read, or {@link #to} when done. */
    int partition() {
        return isDone() ? to : partitionAt(start);
    }

    /** Says where each attempt that has begun should resume, in the current partition. */
    void addStarts(Fetch.Builder fetch) {
        for (int at = start; at < end; at++) {
            int attempt = attemptAt(at);
            if (next[attempt] > 0) fetch.addStartAttempts(attempt).addStartNumbers(next[attempt]);
        }
    }

    /** Whether this is the batch that its attempt is due to give. If so, it counts as taken. */
    boolean take(int attempt, Batch.Header batch) {
        if (attempt < 0 || batch.partition() != partition()) return false;
        if (batch.number() != next[attempt] || next[attempt] == totals[attempt]) return false;
        if (batch.fragment() != 0) {
            // One large record at a time bounds memory. Those passed over are fetched again.
            if (assembling >= 0 && assembling != attempt) return false;
            assembling = (batch.fragment() & Batch.GOES_ON) == 0 ? -1 : attempt;
        }
        if (++next[attempt] == totals[attempt] && --unfinished == 0) nextPartition();
        return true;
    }

    private void nextPartition() {
        for (; start < end; start++) {
            next[attemptAt(start)] = 0;
            totals[attemptAt(start)] = 0;
        }
        for (; end < pairs.length && partitionAt(end) == partitionAt(start); end++) {
            totals[attemptAt(end)] = (int) pairs[end] & Integer.MAX_VALUE;
        }
        unfinished = end - start;
    }

    private int partitionAt(int at) {
        return from + (int) (pairs[at] >>> (BATCH_BITS + ATTEMPT_BITS));
    }

    private int attemptAt(int at) {
        return (int) (pairs[at] >>> BATCH_BITS) & ((1 << ATTEMPT_BITS) - 1);
    }
}
