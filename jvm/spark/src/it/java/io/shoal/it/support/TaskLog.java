package io.shoal.it.support;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.TaskInfo;
import org.apache.spark.sql.SparkSession;

/** Records how each task attempt ended, from the events that Spark's UI is built on. */
public final class TaskLog extends SparkListener {
    private static final long EVENTS_TIMEOUT_MS = 60_000;
    private static final BlockingQueue<JsonNode> ENDED = new LinkedBlockingQueue<>();

    private TaskLog() {}

    static void attach(SparkSession spark) {
        ENDED.clear();
        spark.sparkContext().addSparkListener(new TaskLog());
    }

    public static List<JsonNode> take(SparkSession spark, JsonNode args) throws TimeoutException {
        spark.sparkContext().listenerBus().waitUntilEmpty(EVENTS_TIMEOUT_MS);
        List<JsonNode> tasks = new ArrayList<>();
        ENDED.drainTo(tasks);
        return tasks;
    }

    /** Before 3.3 Spark tells only the index, which in a retried stage is not the partition. */
    private static int partitionOf(TaskInfo info) {
        try {
            return (Integer) TaskInfo.class.getMethod("partitionId").invoke(info);
        } catch (ReflectiveOperationException absent) {
            return info.index();
        }
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
        TaskInfo info = event.taskInfo();
        // A lost executor reports none.
        TaskMetrics metrics = event.taskMetrics() == null ? TaskMetrics.empty() : event.taskMetrics();
        ObjectNode task = JsonNodeFactory.instance.objectNode();
        task.put("stage", event.stageId());
        task.put("stageAttempt", event.stageAttemptId());
        task.put("partition", partitionOf(info));
        task.put("attempt", info.attemptNumber());
        task.put("speculative", info.speculative());
        task.put("type", event.taskType());
        task.put("executor", info.executorId());
        task.put("outcome", event.reason().getClass().getSimpleName().replace("$", ""));
        task.put("error", event.reason() instanceof TaskFailedReason failed ? failed.toErrorString() : "");
        task.put("bytesWritten", metrics.shuffleWriteMetrics().bytesWritten());
        task.put("recordsWritten", metrics.shuffleWriteMetrics().recordsWritten());
        task.put("writeTimeNs", metrics.shuffleWriteMetrics().writeTime());
        task.put("bytesRead", metrics.shuffleReadMetrics().totalBytesRead());
        task.put("recordsRead", metrics.shuffleReadMetrics().recordsRead());
        task.put("blocksRead", metrics.shuffleReadMetrics().totalBlocksFetched());
        task.put("fetchWaitMs", metrics.shuffleReadMetrics().fetchWaitTime());
        task.put("peakMemoryBytes", metrics.peakExecutionMemory());
        task.put("spilledBytes", metrics.diskBytesSpilled());
        ENDED.add(task);
    }
}
