package io.shoal.mapreduce.read;

import io.shoal.client.AttemptId;
import io.shoal.client.DataLostException;
import io.shoal.client.Reader;
import io.shoal.client.ShoalException;
import io.shoal.hadoop.Outage;
import io.shoal.mapreduce.common.TaskLink;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Map;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapreduce.MRJobConfig;

/** Reads a reducer's partition from Shoal, for each few maps as soon as they have finished. */
public final class FetchingConsumer<K, V> implements ShuffleConsumerPlugin<K, V> {
    private static final int MIN_POLL_MS = 100;
    private static final int MAX_POLL_MS = 1000;
    private static final int LOSS_REPORTS = 60;
    /** Unfinished runs get this part of the heap, beside the merger's own share. */
    private static final int OPEN_RUNS_DIVISOR = 16;

    private Context<K, V> context;
    private TaskAttemptID reducer;

    @Override
    public void init(Context<K, V> context) {
        this.context = context;
        reducer = TaskAttemptID.downgrade(context.getReduceId());
    }

    @Override
    public RawKeyValueIterator run() throws IOException, InterruptedException {
        RunMerger<K, V> merger;
        try (var link = new TaskLink(context.getJobConf(), context.getReporter(), context.getReduceShuffleBytes())) {
            merger = new RunMerger<>(context);
            long heapBytes = context.getJobConf()
                    .getLong(
                            MRJobConfig.REDUCE_MEMORY_TOTAL_BYTES,
                            Runtime.getRuntime().maxMemory());
            fetchAll(link, new OpenRuns(heapBytes / OPEN_RUNS_DIVISOR, merger::add));
        } catch (ShoalException failure) {
            throw new IOException(Outage.describe(failure), failure);
        }
        context.getCopyPhase().complete();
        context.getStatus().setPhase(TaskStatus.Phase.SORT);
        context.getReduceTask().statusUpdate(context.getUmbilical());
        return merger.finish();
    }

    @Override
    public void close() {}

    private void fetchAll(TaskLink link, OpenRuns runs) throws IOException, InterruptedException {
        int maps = context.getJobConf().getNumMapTasks();
        // The more reducers ask the application master, the less often each does.
        int pollMs = Math.min(MIN_POLL_MS + context.getJobConf().getNumReduceTasks(), MAX_POLL_MS);
        var finished = new FinishedMaps(context.getUmbilical(), reducer);
        while (finished.settled() < maps) {
            Map<AttemptId, TaskAttemptID> attempts = finished.takeNew();
            if (attempts.isEmpty()) Thread.sleep(pollMs);
            else fetch(link, attempts, runs);
            context.getShuffledMapsCounter().increment(attempts.size());
            context.getMergedMapOutputsCounter().increment(attempts.size());
            context.getCopyPhase().set((float) finished.settled() / maps);
            context.getCopyPhase().setStatus(finished.settled() + " of " + maps + " maps read from Shoal");
            context.getReporter().progress();
        }
    }

    private void fetch(TaskLink link, Map<AttemptId, TaskAttemptID> attempts, OpenRuns runs)
            throws IOException, InterruptedException {
        int partition = reducer.getTaskID().getId();
        try (Reader reader =
                link.shuffle().reader(new ArrayList<>(attempts.keySet()), partition, partition + 1, link)) {
            while (reader.next()) runs.add(reader.map(), reader.array(), reader.offset(), reader.length());
        } catch (DataLostException loss) {
            context.getFailedShuffleCounter().increment(loss.attempts().size());
            // Part of the lost output may be merged already, so the application master ends this attempt when it hears.
            for (int report = 0; report < LOSS_REPORTS; report++) {
                for (AttemptId lost : loss.attempts()) context.getStatus().addFetchFailedMap(attempts.get(lost));
                context.getReduceTask().statusUpdate(context.getUmbilical());
                Thread.sleep(MAX_POLL_MS);
            }
            throw loss;
        }
    }
}
