package io.shoal.client.session;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.protobuf.ByteString;
import io.shoal.client.AttemptId;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Task;
import io.shoal.client.net.RunningClock;
import io.shoal.client.wire.Digests;
import io.shoal.client.wire.Limits;
import io.shoal.protocol.Endpoint;
import io.shoal.protocol.Layout;
import io.shoal.protocol.Location;
import io.shoal.protocol.MasterGrpc;
import io.shoal.protocol.OpenShuffleReply;
import io.shoal.protocol.RangeEpoch;
import io.shoal.protocol.ReviveRequest;
import io.shoal.protocol.ShuffleShape;
import io.shoal.protocol.VerifyReply;
import io.shoal.protocol.VerifyRequest;
import io.shoal.protocol.WatchShuffleRequest;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What this process knows of one shuffle's locations, for all of its threads. No lock is held during a call. */
public final class ShuffleView {
    private static final Logger LOG = LoggerFactory.getLogger(ShuffleView.class);
    private static final long QUICK_CALL_MS = 1000;
    private static final long REPORT_EVERY_MS = 10_000;
    /** A verification reads the shuffle back. */
    private static final Duration VERIFY_WORK = Duration.ofHours(6);

    /** What the master found. It waits up to {@code patienceMs} for the copies in {@code waitingFor}. */
    public record VerifyResult(List<AttemptId> lost, List<String> waitingFor, long patienceMs) {}

    private final Session session;
    private final ShuffleShape shape;
    private final int maps;
    private final Map<Integer, Long> revivedAt = new HashMap<>();
    private final Map<Integer, Long> reportedAt = new HashMap<>();
    private Map<Integer, List<Location>> locations = ImmutableMap.of();
    private long version;
    private boolean warnedShort;

    public ShuffleView(Session session, OpenShuffleReply opened) {
        this.session = session;
        shape = opened.getShape();
        maps = opened.hasMaps() ? opened.getMaps() : Limits.MAX_MAPS;
        learn(opened.getLayout());
    }

    public Session session() {
        return session;
    }

    public ShuffleShape shape() {
        return shape;
    }

    /** Gives the most that it can have, if their number was still open when this process opened it. */
    public int maps() {
        return maps;
    }

    public String id() {
        return shape.getId();
    }

    public int rangeOf(int partition) {
        return partition / shape.getRangeSize();
    }

    /** The partition after the range's last. */
    public int endOf(int range) {
        return Math.min((range + 1) * shape.getRangeSize(), shape.getPartitions());
    }

    public synchronized long version() {
        return version;
    }

    /** Gives a range's locations in epoch order. */
    public synchronized List<Location> locationsOf(int range) {
        return locations.getOrDefault(range, ImmutableList.of());
    }

    /** Where to push, if a location after {@code failedEpoch} is known and there is nothing against it. Else null. */
    public synchronized Location writable(int range, int failedEpoch) {
        Location newest = newest(range);
        if (newest.getEpoch() <= failedEpoch || newest.getSealed() || isSuspect(newest)) return null;
        if (newest.getCopiesCount() < shape.getCopies() && !warnedShort) {
            warnedShort = true;
            LOG.warn("Only one Shoal worker is usable, so shuffle {} has one copy until a second worker is", id());
        }
        return newest;
    }

    /** Gets new locations for ranges, each given with the last epoch that is no good. */
    public void revive(Map<Integer, Integer> failedEpochs, Task task) {
        Layout layout = session.place(MasterGrpc.getReviveMethod(), reviveRequest(failedEpochs), task);
        synchronized (this) {
            learn(layout);
            for (int range : failedEpochs.keySet()) revivedAt.put(range, RunningClock.now());
        }
    }

    /** Refreshes the layout, but does not wait for a master that is away. */
    public void tryRefresh(Runnable check) {
        var request = WatchShuffleRequest.newBuilder()
                .setShuffle(id())
                .setWinnersFrom(Integer.MAX_VALUE)
                .setLayoutVersion(version())
                .addAllAvoid(avoided());
        try {
            learn(session.master()
                    .checking(check)
                    .callOnce(MasterGrpc.getWatchShuffleMethod(), request.build(), QUICK_CALL_MS)
                    .getLayout());
        } catch (ShoalException failure) {
            if (failure.code() != Code.UNAVAILABLE) throw failure;
        }
    }

    public VerifyResult verify(List<Integer> ranges, ByteString attempts, Runnable check) {
        var request =
                VerifyRequest.newBuilder().setShuffle(id()).addAllRanges(ranges).setAttempts(attempts);
        VerifyReply reply =
                session.master().checking(check).callSlow(MasterGrpc.getVerifyMethod(), request.build(), VERIFY_WORK);
        return new VerifyResult(
                Digests.split(reply.getLostAttempts()), reply.getWaitingForList(), reply.getPatienceMs());
    }

    /** Has a damaged copy found and healed, while the read goes on with another. */
    public void reportDamage(int range, Runnable check) {
        synchronized (this) {
            if (RunningClock.now() - reportedAt.getOrDefault(range, -REPORT_EVERY_MS) < REPORT_EVERY_MS) return;
            reportedAt.put(range, RunningClock.now());
        }
        var request = VerifyRequest.newBuilder().setShuffle(id()).addRanges(range);
        try {
            // The master carries on after the call's deadline.
            session.master().checking(check).callOnce(MasterGrpc.getVerifyMethod(), request.build(), QUICK_CALL_MS);
        } catch (ShoalException failure) {
            LOG.debug("A report of damage went unanswered", failure);
        }
    }

    private synchronized void learn(Layout layout) {
        if (layout.getVersion() < version) return;
        version = layout.getVersion();
        locations = layout.getLocationsList().stream().collect(Collectors.groupingBy(Location::getRange));
    }

    private synchronized Set<String> avoided() {
        List<Endpoint> known = locations.values().stream()
                .flatMap(List::stream)
                .flatMap(location -> location.getCopiesList().stream())
                .collect(toImmutableList());
        return session.avoided().workers(known);
    }

    private synchronized ReviveRequest reviveRequest(Map<Integer, Integer> failedEpochs) {
        var request = ReviveRequest.newBuilder().setShuffle(id()).addAllAvoid(avoided());
        failedEpochs.forEach((range, epoch) -> {
            Location newest = newest(range);
            request.addFailed(
                    RangeEpoch.newBuilder().setRange(range).setEpoch(isSuspect(newest) ? newest.getEpoch() : epoch));
        });
        return request.build();
    }

    /** Gives a location of epoch 0 if none is known. */
    private Location newest(int range) {
        List<Location> all = locationsOf(range);
        return all.isEmpty() ? Location.getDefaultInstance() : all.get(all.size() - 1);
    }

    /** One of its workers has failed this client since the master was last asked. */
    private boolean isSuspect(Location location) {
        long askedAt = revivedAt.getOrDefault(location.getRange(), 0L);
        for (Endpoint copy : location.getCopiesList()) if (session.avoided().since(copy) > askedAt) return true;
        return false;
    }
}
