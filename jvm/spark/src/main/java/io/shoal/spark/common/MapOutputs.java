package io.shoal.spark.common;

import io.shoal.client.AttemptId;
import java.util.Arrays;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.ShuffleStatus;
import org.apache.spark.SparkEnv;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.Utils;
import scala.Option;

/** Spark's record of map outputs, which is the only judge of winners. Its "map id" is a task attempt's id. */
public final class MapOutputs {
    private static final String EXECUTOR_PREFIX = "shoal-";

    private MapOutputs() {}

    /** These ids restart with each driver, but so do the shuffles. */
    public static AttemptId attemptOf(long mapId) {
        return new AttemptId(0, mapId);
    }

    public static long mapIdOf(AttemptId attempt) {
        return attempt.low();
    }

    /**
     * No real host or executor, whose loss would take the output with it. It differs for each attempt, because Spark
     * tells a lost output from its replacement by location alone.
     */
    public static BlockManagerId locationOf(long mapId) {
        // In local mode no host can be lost, and a reducer that prefers another one may never be started.
        boolean local = SparkEnv.get().executorId().equals("driver");
        String host = local ? Utils.localCanonicalHostName() : "shoal.invalid";
        return BlockManagerId.apply(EXECUTOR_PREFIX + mapId, host, 1, Option.empty());
    }

    /** Any other output was written by Spark's own shuffle, after a fall-back. */
    public static boolean isInShoal(BlockManagerId location) {
        return location.executorId().startsWith(EXECUTOR_PREFIX);
    }

    // The rest is for the driver.

    public static boolean isKnown(int shuffleId) {
        return tracker().containsShuffle(shuffleId);
    }

    public static int finishedMaps(int shuffleId) {
        return tracker().getNumAvailableOutputs(shuffleId);
    }

    /** Gives those that are in Shoal. */
    public static long[] winners(int shuffleId) {
        return Arrays.stream(statuses(shuffleId))
                .filter(status -> status != null && isInShoal(status.location()))
                .mapToLong(MapStatus::mapId)
                .toArray();
    }

    public static void unregister(int shuffleId, long[] mapIds) {
        Set<Long> lost = Arrays.stream(mapIds).boxed().collect(Collectors.toSet());
        MapStatus[] statuses = statuses(shuffleId);
        for (int map = 0; map < statuses.length; map++) {
            if (statuses[map] != null && lost.contains(statuses[map].mapId())) {
                tracker().unregisterMapOutput(shuffleId, map, statuses[map].location());
            }
        }
    }

    public static void unregisterAllInShoal(int shuffleId) {
        unregister(shuffleId, winners(shuffleId));
    }

    private static MapStatus[] statuses(int shuffleId) {
        Option<ShuffleStatus> status = tracker().shuffleStatuses().get(shuffleId);
        return status.isEmpty() ? new MapStatus[0] : status.get().withMapStatuses(MapStatus[]::clone);
    }

    private static MapOutputTrackerMaster tracker() {
        return (MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker();
    }
}
