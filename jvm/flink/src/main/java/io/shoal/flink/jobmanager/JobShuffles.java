package io.shoal.flink.jobmanager;

import com.google.common.collect.ImmutableSet;
import io.shoal.client.AttemptId;
import io.shoal.client.Shuffle;
import io.shoal.flink.common.ShoalDescriptor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;

/** The accounts of one job's shuffles: what is in use, and what is left to be freed. It makes no calls. */
final class JobShuffles {
    /** If {@code isWhole}, nothing in the shuffle is in use. */
    record Garbage(Shuffle shuffle, List<AttemptId> attempts, boolean isWhole) {}

    private final Map<String, StoredShuffle> byId = new HashMap<>();
    private final Map<StoredShuffle.Purpose, StoredShuffle> takingMore = new HashMap<>();
    private final Map<StoredShuffle, List<AttemptId>> released = new LinkedHashMap<>();

    /** Gives nothing if there is no shuffle for that purpose yet. */
    synchronized Optional<ShoalDescriptor> add(StoredShuffle.Purpose purpose, ResultPartitionID partition) {
        return Optional.ofNullable(takingMore.get(purpose)).map(stored -> add(stored, partition));
    }

    synchronized ShoalDescriptor add(StoredShuffle stored, ResultPartitionID partition) {
        adopt(stored);
        UUID random = UUID.randomUUID();
        return stored.add(partition, new AttemptId(random.getMostSignificantBits(), random.getLeastSignificantBits()));
    }

    synchronized void adopt(StoredShuffle stored) {
        byId.put(stored.ref.id(), stored);
        takingMore.put(stored.purpose, stored);
    }

    synchronized void release(String shuffle, ResultPartitionID partition) {
        StoredShuffle stored = byId.get(shuffle);
        AttemptId attempt = stored == null ? null : stored.attempts.remove(partition);
        if (attempt == null) return;
        released.computeIfAbsent(stored, absent -> new ArrayList<>()).add(attempt);
        if (stored.attempts.isEmpty()) forget(shuffle);
    }

    /** Gives the partitions that were in use. Later producers get a new shuffle. */
    synchronized Set<ResultPartitionID> forget(String shuffle) {
        StoredShuffle stored = byId.remove(shuffle);
        if (stored == null) return ImmutableSet.of();
        takingMore.remove(stored.purpose, stored);
        return ImmutableSet.copyOf(stored.attempts.keySet());
    }

    /** Frees one shuffle's released partitions at a time, and forgets them only if that succeeds. */
    void collect(Consumer<Garbage> free) {
        for (StoredShuffle stored : withGarbage()) {
            Garbage garbage = garbageOf(stored);
            free.accept(garbage);
            freed(stored, garbage);
        }
    }

    synchronized boolean isEmpty() {
        return byId.isEmpty();
    }

    synchronized Snapshot.SavedShuffle[] save() {
        return byId.values().stream()
                .map(stored -> new Snapshot.SavedShuffle(
                        stored.ref.id(),
                        stored.purpose.result(),
                        stored.purpose.layout(),
                        new HashMap<>(stored.attempts)))
                .toArray(Snapshot.SavedShuffle[]::new);
    }

    private synchronized List<StoredShuffle> withGarbage() {
        return new ArrayList<>(released.keySet());
    }

    private synchronized Garbage garbageOf(StoredShuffle stored) {
        return new Garbage(stored.shuffle, new ArrayList<>(released.get(stored)), stored.attempts.isEmpty());
    }

    private synchronized void freed(StoredShuffle stored, Garbage garbage) {
        List<AttemptId> left = released.get(stored);
        left.subList(0, garbage.attempts.size()).clear();
        if (left.isEmpty()) released.remove(stored);
    }
}
