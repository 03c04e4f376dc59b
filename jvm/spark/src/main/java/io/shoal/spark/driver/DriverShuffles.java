package io.shoal.spark.driver;

import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import io.shoal.client.Task;
import io.shoal.client.net.RunningClock;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.client.wire.Limits;
import io.shoal.spark.common.MapOutputs;
import io.shoal.spark.common.Shape;
import io.shoal.spark.fallback.Fallbacks;
import java.time.Duration;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The life of Shoal's shuffle for each of Spark's: made when a task first needs it, and deleted after its release. */
final class DriverShuffles {
    private static final Logger LOG = LoggerFactory.getLogger(DriverShuffles.class);
    private static final long IN_USE = Long.MAX_VALUE;
    /** After a writer found no room, a shuffle that is released within this time gets no grace. */
    private static final long SHORTAGE_MS = 10_000;

    private static final class Entry {
        final CompletableFuture<Shuffle> shuffle;
        final int maps;
        long deleteAt = IN_USE;
        volatile int reportedMaps;
        /** The last call about it. There is one at a time, so a master that is away builds no backlog. */
        CompletableFuture<?> call;

        Entry(CompletableFuture<Shuffle> shuffle, int maps) {
            this.shuffle = shuffle;
            this.maps = maps;
            call = shuffle;
        }

        /** Only a report that did not reach the master is made again. */
        void report(Shuffle created, int finished) {
            int before = reportedMaps;
            reportedMaps = finished;
            try {
                created.reportProgress(finished);
            } catch (ShoalException failure) {
                if (failure.code() == Code.UNAVAILABLE) reportedMaps = before;
                throw failure;
            }
        }

        boolean isUseless(String gone, DriverApplication application) {
            if (!shuffle.isDone()) return false;
            return shuffle.isCompletedExceptionally()
                    || shuffle.join().handle().equals(gone)
                    || application.hasLost(shuffle.join());
        }
    }

    private final DriverApplication application;
    private final MasterAbsence absence;
    private final Fallbacks fallbacks;
    private final FallbackPolicy policy;
    private final Executor calls;
    private final Duration removeDelay;
    private final Map<Integer, Entry> entries = new HashMap<>();
    /** The master was away when these were due. No shuffle is created meanwhile, which bounds their number. */
    private final Queue<Entry> undeleted = new ConcurrentLinkedQueue<>();

    private final GcTrigger gc;
    private final Task creator = new Task() {
        @Override
        public void makeRoom() {
            DriverShuffles.this.makeRoom();
        }

        @Override
        public boolean waitsForRoom() {
            return !lastWasRefused || policy == FallbackPolicy.NEVER;
        }
    };
    private long shortUntil;
    private volatile boolean lastWasRefused;

    DriverShuffles(
            DriverApplication application,
            MasterAbsence absence,
            Fallbacks fallbacks,
            Executor calls,
            Settings settings,
            GcTrigger gc) {
        this.gc = gc;
        this.application = application;
        this.calls = calls;
        this.absence = absence;
        this.fallbacks = fallbacks;
        removeDelay = settings.get(Keys.REMOVE_DELAY);
        policy = settings.get(FallbackPolicy.KEY);
    }

    synchronized CompletableFuture<Shuffle> locate(Shape shape, String gone) {
        Entry entry = entries.get(shape.shuffleId());
        if (entry == null || entry.isUseless(gone, application)) {
            var created = new CompletableFuture<Shuffle>();
            absence.check().ifPresent(created::completeExceptionally);
            entry = new Entry(
                    created.isDone() ? created : CompletableFuture.supplyAsync(() -> create(shape), calls),
                    shape.maps());
            entries.put(shape.shuffleId(), entry);
        }
        entry.deleteAt = IN_USE;
        // A task that has outlived its job: Spark will not release this shuffle again.
        if (!MapOutputs.isKnown(shape.shuffleId())) release(shape.shuffleId());
        return entry.shuffle;
    }

    synchronized void release(int shuffleId) {
        Entry entry = entries.get(shuffleId);
        if (entry != null) entry.deleteAt = Math.min(entry.deleteAt, RunningClock.now() + removeDelay.toMillis());
    }

    /** Spark releases what a collection finds unused, and all that it has released is then deleted. */
    synchronized void makeRoom() {
        shortUntil = RunningClock.now() + SHORTAGE_MS;
        gc.request();
    }

    /** Reports progress and deletes what is due. Gives the number of shuffles that Spark has not released. */
    synchronized int upkeep() {
        int alive = 0;
        boolean reachable = !application.outage().isPresent();
        for (int left = reachable ? undeleted.size() : 0; left > 0; left--) delete(undeleted.remove());
        for (Iterator<Map.Entry<Integer, Entry>> all = entries.entrySet().iterator(); all.hasNext(); ) {
            Map.Entry<Integer, Entry> next = all.next();
            Entry entry = next.getValue();
            if (entry.deleteAt == IN_USE) alive++;
            if (!entry.call.isDone()) continue;
            if (entry.shuffle.isCompletedExceptionally()) {
                all.remove();
            } else if (isDue(entry)) {
                all.remove();
                delete(entry);
            } else if (reachable) {
                // Nothing more is written to a shuffle that was released or fell back, so its slots may be freed.
                boolean growing = entry.deleteAt == IN_USE && !fallbacks.contains(next.getKey());
                int finished = growing ? MapOutputs.finishedMaps(next.getKey()) : entry.maps;
                if (finished != entry.reportedMaps) tell(entry, shuffle -> entry.report(shuffle, finished));
            }
        }
        return alive;
    }

    private Shuffle create(Shape shape) {
        if (shape.maps() > Limits.MAX_MAPS || shape.partitions() > Limits.MAX_PARTITIONS) {
            throw new ShoalException(
                    Code.LIMIT_EXCEEDED,
                    "a shuffle has " + shape.maps() + " maps and " + shape.partitions()
                            + " partitions, and Shoal takes " + Limits.MAX_MAPS + " and " + Limits.MAX_PARTITIONS);
        }
        try {
            Shuffle shuffle = application.createShuffle(shape, Stages.writerOf(shape.shuffleId()), creator);
            lastWasRefused = false;
            return shuffle;
        } catch (ShoalException failure) {
            lastWasRefused = true;
            // The next shuffle may then find room.
            if (failure.code() == Code.NO_CAPACITY || failure.code() == Code.LIMIT_EXCEEDED) makeRoom();
            throw failure;
        }
    }

    private boolean isDue(Entry entry) {
        long now = RunningClock.now();
        return entry.deleteAt <= now || entry.deleteAt != IN_USE && now < shortUntil;
    }

    /** During an outage the call is put off, so that such calls do not hold up every thread. */
    private void delete(Entry entry) {
        tell(entry, shuffle -> {
            try {
                if (application.outage().isPresent()) undeleted.add(entry);
                else shuffle.delete();
            } catch (ShoalException failure) {
                if (failure.code() == Code.UNAVAILABLE) undeleted.add(entry);
                throw failure;
            }
        });
    }

    private void tell(Entry entry, Consumer<Shuffle> call) {
        entry.call = entry.shuffle.thenAcceptAsync(call, calls).exceptionally(failure -> {
            LOG.info("A call to Shoal's master failed: {}", failure.getMessage());
            return null;
        });
    }
}
