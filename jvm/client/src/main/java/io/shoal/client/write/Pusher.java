package io.shoal.client.write;

import io.shoal.client.AttemptId;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Task;
import io.shoal.client.net.DataConnection;
import io.shoal.client.net.RunningClock;
import io.shoal.client.net.Waiting;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.client.wire.Limits;
import io.shoal.client.write.RangeStream.RetryAction;
import io.shoal.client.write.RangeStream.Section;
import io.shoal.client.write.RangeStream.SendResult;
import io.shoal.protocol.Endpoint;
import io.shoal.protocol.StreamLength;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Sends one attempt's batches until each is acknowledged, through back-pressure and revives. It runs on the writer's
 * thread, whenever that brings more or has to wait, so it needs no locks.
 */
final class Pusher {
    private final ShuffleView view;
    private final Settings settings;
    private final Task task;
    private final MemoryBudget memory;
    private final Router router;
    private final Requests requests;
    private final long mergeBytes;
    private final RangeStream[] streams;
    /** Those with unacknowledged batches, the longest unserved first. */
    private final Set<RangeStream> active = new LinkedHashSet<>();

    private long freshBytes;
    private long acknowledgedBytes;

    Pusher(ShuffleView view, AttemptId attempt, MemoryBudget memory, Task task) {
        this.view = view;
        this.task = task;
        this.memory = memory;
        settings = view.session().settings();
        router = new Router(view, task);
        requests = new Requests(view, attempt);
        mergeBytes = settings.get(Keys.MERGE_BYTES);
        streams = new RangeStream[view.rangeOf(view.shape().getPartitions() - 1) + 1];
        for (int range = 0; range < streams.length; range++) streams[range] = new RangeStream(range);
    }

    int ranges() {
        return streams.length;
    }

    List<StreamLength> lengths(int range) {
        return streams[range].lengths();
    }

    /** Blocks while the queue is full. */
    void enqueue(int range, byte[] batch) {
        while (!memory.tryUse(batch.length)) {
            if (active.isEmpty()) {
                memory.force(batch.length);
                break;
            }
            awaitProgress();
        }
        streams[range].enqueue(batch);
        active.add(streams[range]);
        freshBytes += batch.length;
        if (freshBytes < mergeBytes) return;
        long started = System.nanoTime();
        requests.collect(0, this::settle);
        pump();
        task.waited(System.nanoTime() - started);
    }

    /** Returns when every batch is acknowledged. */
    void drain() {
        while (!active.isEmpty()) awaitProgress();
    }

    void discard() {
        requests.discard();
    }

    private void awaitProgress() {
        long started = System.nanoTime();
        Duration timeout = settings.get(Keys.PUSH_TIMEOUT);
        long deadline = RunningClock.now() + timeout.toMillis();
        long before = acknowledgedBytes;
        while (acknowledgedBytes == before && !active.isEmpty()) {
            if (RunningClock.now() > deadline) {
                String stuck = "no push was acknowledged in " + Waiting.seconds(timeout);
                throw new ShoalException(
                        requests.problem().codeOr(Code.TIMEOUT),
                        stuck + " (rss.limit.inflight.timeout): "
                                + requests.problem().text());
            }
            task.checkCancelled();
            pump();
            long wakeAt = Math.min(deadline + 1, RunningClock.now() + Waiting.CHECK_MS);
            for (RangeStream stream : active)
                if (stream.pausedUntil() > 0) wakeAt = Math.min(wakeAt, stream.pausedUntil());
            requests.collect(wakeAt - RunningClock.now(), this::settle);
        }
        task.waited(System.nanoTime() - started);
    }

    private void settle(Section section, SendResult result) {
        long bytes = section.stream().settle(section, result);
        memory.free(bytes);
        acknowledgedBytes += bytes;
        if (section.stream().isEmpty()) active.remove(section.stream());
    }

    private void pump() {
        freshBytes = 0;
        try {
            router.route(active);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NO_CAPACITY || !requests.problem().isRefusal()) throw failure;
            throw new ShoalException(Code.UNAUTHENTICATED, requests.problem().text(), failure);
        }
        Map<DataConnection, List<RangeStream>> lanes = sendableByConnection();
        // One request for each connection in turn, until none takes more.
        while (!lanes.isEmpty()) lanes.entrySet().removeIf(lane -> !sendOne(lane.getKey(), lane.getValue()));
    }

    private Map<DataConnection, List<RangeStream>> sendableByConnection() {
        long resending = active.stream()
                .filter(one -> one.retries(RetryAction.REVIVE) > 0 && !one.isIdle())
                .count();
        Map<DataConnection, List<RangeStream>> lanes = new LinkedHashMap<>();
        for (RangeStream stream : active) {
            if (!stream.canSend()) continue;
            boolean resends = stream.retries(RetryAction.REVIVE) > 0 && stream.isIdle();
            if (resends && resending++ >= settings.get(Keys.RESENDS_AT_ONCE)) continue;
            DataConnection connection =
                    view.session().connections().forPush(stream.location().getCopies(0), stream.range());
            lanes.computeIfAbsent(connection, absent -> new ArrayList<>()).add(stream);
        }
        return lanes;
    }

    /** Merges what several ranges have for one connection. */
    private boolean sendOne(DataConnection connection, List<RangeStream> candidates) {
        if (!requests.hasRoomOn(connection)) return false;
        List<Section> sections = new ArrayList<>();
        long sizeBytes = 0;
        for (RangeStream stream : candidates) {
            Section section = stream.take(requestLimit(stream) - sizeBytes, sections.isEmpty());
            if (section == null) continue;
            sections.add(section);
            sizeBytes += section.sizeBytes();
            active.remove(stream);
            active.add(stream);
            if (sections.size() == Limits.MAX_SECTIONS) break;
        }
        if (!sections.isEmpty()) requests.send(connection, sections);
        return !sections.isEmpty();
    }

    /** A request has at most half of what the smaller pool takes, so that a second can travel while the first is stored. */
    private long requestLimit(RangeStream stream) {
        long limit = mergeBytes;
        for (Endpoint copy : stream.location().getCopiesList()) limit = Math.min(limit, copy.getMaxSectionBytes() / 2);
        return limit;
    }
}
