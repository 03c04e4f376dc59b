package io.shoal.it.bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.concurrent.TimeoutException;
import org.apache.spark.ContextCleaner;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;

/** What the benchmark does between the runs that it times. */
public final class Housekeeping {
    private static final long EXECUTORS_TIMEOUT_MS = 120_000;
    private static final long POLL_MS = 50;

    private Housekeeping() {}

    public static Object awaitExecutors(SparkSession spark, JsonNode args)
            throws InterruptedException, TimeoutException {
        long deadline = System.currentTimeMillis() + EXECUTORS_TIMEOUT_MS;
        while (spark.sparkContext().getExecutorIds().size() < args.get("count").asInt()) {
            if (System.currentTimeMillis() > deadline) {
                throw new TimeoutException("the executors did not register");
            }
            Thread.sleep(POLL_MS);
        }
        return null;
    }

    /** Left alone, Spark would remove them after some later garbage collection, during another's run. */
    public static Object removeShuffles(SparkSession spark, JsonNode args) {
        SparkContext context = spark.sparkContext();
        ContextCleaner cleaner = context.cleaner().get();
        MapOutputTrackerMaster tracker = (MapOutputTrackerMaster) context.env().mapOutputTracker();
        tracker.shuffleStatuses().keySet().toList().foreach(id -> {
            cleaner.doCleanupShuffle((Integer) id, true);
            return null;
        });
        return null;
    }
}
