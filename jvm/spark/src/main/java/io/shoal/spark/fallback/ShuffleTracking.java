package io.shoal.spark.fallback;

import io.shoal.spark.common.SparkApi;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.dynalloc.ExecutorMonitor;

/**
 * Has dynamic allocation keep just the executors that hold fall-back output. Spark's shuffle tracking keeps each one
 * that has run a map, so this hides a stage from it until its shuffle falls back.
 */
public final class ShuffleTracking extends SparkListener {
    public static final String ENABLED = "spark.dynamicAllocation.shuffleTracking.enabled";

    private final ExecutorMonitor monitor;
    private final Map<Integer, Integer> tracked;
    private final Fallbacks fallbacks;
    private final Map<Integer, Integer> shuffleOfStage = new HashMap<>();

    private ShuffleTracking(ExecutorMonitor monitor, Fallbacks fallbacks) {
        this.monitor = monitor;
        tracked = SparkApi.trackedStages(monitor);
        this.fallbacks = fallbacks;
    }

    /** An external shuffle service goes on serving the files of an executor that was released. */
    public static boolean isNeeded(SparkConf conf) {
        return conf.getBoolean("spark.dynamicAllocation.enabled", false)
                && !conf.getBoolean("spark.shuffle.service.enabled", false);
    }

    public static void start(SparkContext context, Fallbacks fallbacks) {
        var allocation = context.executorAllocationManager();
        if (allocation.isEmpty() || !isNeeded(context.conf())) return;
        // The monitor is in this queue too, so it has seen each event just before, on the same thread.
        context.listenerBus()
                .addToManagementQueue(new ShuffleTracking(allocation.get().executorMonitor(), fallbacks));
    }

    @Override
    public void onStageSubmitted(SparkListenerStageSubmitted event) {
        StageInfo stage = event.stageInfo();
        if (stage.shuffleDepId().isDefined())
            shuffleOfStage.put(stage.stageId(), (Integer) stage.shuffleDepId().get());
    }

    @Override
    public void onJobStart(SparkListenerJobStart event) {
        for (Integer stageId : new ArrayList<>(tracked.keySet()))
            if (!fallbacks.contains(tracked.get(stageId))) tracked.remove(stageId);
    }

    @Override
    public void onStageCompleted(SparkListenerStageCompleted event) {
        shuffleOfStage.remove(event.stageInfo().stageId());
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
        Integer shuffleId = shuffleOfStage.get(event.stageId());
        if (shuffleId == null || !fallbacks.contains(shuffleId) || tracked.put(event.stageId(), shuffleId) != null)
            return;
        // The monitor has seen this task end while its stage was hidden.
        monitor.onTaskStart(new SparkListenerTaskStart(event.stageId(), event.stageAttemptId(), event.taskInfo()));
        monitor.onTaskEnd(event);
    }
}
