package io.shoal.client.write;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import io.shoal.protocol.Location;
import io.shoal.protocol.StreamLength;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * One attempt's batches for one range, from encoding to acknowledgement. A batch leaves the queue only when it is
 * acknowledged, so none can be forgotten between a failure and its resending. There is no I/O here.
 */
final class RangeStream {
    /** What became of a section: the worker's answer, or how its connection failed. */
    enum SendResult {
        STORED,
        BUSY,
        GAP,
        /** The location is sealed, or one of its workers does not answer. */
        CLOSED,
        /** The connection broke, or the bytes were damaged on the way. */
        BROKEN
    }

    /** What a stream needs before it sends again. */
    enum RetryAction {
        NONE,
        BACK_OFF,
        RETRY,
        REVIVE
    }

    record Section(RangeStream stream, int position, List<byte[]> batches, int sizeBytes) {}

    private final int range;
    private final List<byte[]> queue = new ArrayList<>();
    private final Set<SendResult> failures = EnumSet.noneOf(SendResult.class);
    private final Map<Integer, Integer> lengths = new TreeMap<>();
    /** How often each action was needed since the last acknowledgement. */
    private final int[] retries = new int[RetryAction.values().length];

    private Location location = Location.getDefaultInstance();
    private int failedEpoch;
    private long pausedUntil;
    // Positions in the current location's stream. The queue starts at `acknowledged`.
    private int acknowledged;
    private int sent;
    private int inFlight;

    RangeStream(int range) {
        this.range = range;
    }

    int range() {
        return range;
    }

    Location location() {
        return location;
    }

    /** The last epoch that failed it. */
    int failedEpoch() {
        return failedEpoch;
    }

    int retries(RetryAction action) {
        return retries[action.ordinal()];
    }

    /** 0 unless it is waiting for a time, or for a location. */
    long pausedUntil() {
        return pausedUntil;
    }

    boolean isEmpty() {
        return queue.isEmpty() && isIdle();
    }

    boolean isIdle() {
        return inFlight == 0;
    }

    boolean canSend() {
        return pausedUntil == 0 && failures.isEmpty() && sent - acknowledged < queue.size();
    }

    /** How much was acknowledged in each epoch. */
    List<StreamLength> lengths() {
        return lengths.entrySet().stream()
                .map(one -> StreamLength.newBuilder()
                        .setEpoch(one.getKey())
                        .setLength(one.getValue())
                        .build())
                .collect(toImmutableList());
    }

    void enqueue(byte[] batch) {
        queue.add(batch);
    }

    void pauseUntil(long time) {
        pausedUntil = time;
    }

    /** The stream must be idle. A new epoch is a new stream, numbered from 0, of the batches not yet acknowledged. */
    void moveTo(Location target) {
        if (target.getEpoch() != location.getEpoch()) {
            acknowledged = 0;
            sent = 0;
        }
        location = target;
        pausedUntil = 0;
    }

    /** The next unsent batches within {@code maxBytes}, or null. With {@code atLeastOne}, a larger batch goes alone. */
    Section take(long maxBytes, boolean atLeastOne) {
        int from = sent - acknowledged;
        int to = from;
        int sizeBytes = 0;
        while (to < queue.size() && (sizeBytes + queue.get(to).length <= maxBytes || atLeastOne && to == from)) {
            sizeBytes += queue.get(to++).length;
        }
        if (to == from) return null;
        var section = new Section(this, sent, ImmutableList.copyOf(queue.subList(from, to)), sizeBytes);
        sent += to - from;
        inFlight++;
        return section;
    }

    /** Gives the bytes that this acknowledges. */
    long settle(Section section, SendResult result) {
        inFlight--;
        if (result != SendResult.STORED) failures.add(result);
        int count = result == SendResult.STORED ? section.position + section.batches.size() - acknowledged : 0;
        if (count <= 0) return 0;
        acknowledged += count;
        lengths.put(location.getEpoch(), acknowledged);
        Arrays.fill(retries, 0);
        List<byte[]> stored = queue.subList(0, count);
        long bytes = 0;
        for (byte[] batch : stored) bytes += batch.length;
        stored.clear();
        return bytes;
    }

    /** Rewinds after any failure, and says what it calls for. The stream must be idle. */
    RetryAction rewind() {
        if (failures.isEmpty()) return RetryAction.NONE;
        RetryAction action = nextAction();
        failures.clear();
        sent = acknowledged;
        retries[action.ordinal()]++;
        if (action == RetryAction.REVIVE) failedEpoch = location.getEpoch();
        return action;
    }

    private RetryAction nextAction() {
        if (failures.contains(SendResult.CLOSED)) return RetryAction.REVIVE;
        // A reset may be no more than an idle connection being closed, and finding out costs little.
        if (failures.contains(SendResult.BROKEN))
            return retries(RetryAction.RETRY) == 0 ? RetryAction.RETRY : RetryAction.REVIVE;
        // A gap that no busy reply explains means that the copy lacks what it once acknowledged.
        return failures.contains(SendResult.BUSY) ? RetryAction.BACK_OFF : RetryAction.REVIVE;
    }
}
