package io.shoal.spark.read;

import com.google.common.collect.ImmutableList;
import io.shoal.client.AttemptId;
import io.shoal.client.Reader;
import io.shoal.client.ShoalException;
import io.shoal.spark.common.Shape;
import io.shoal.spark.common.Slice;
import io.shoal.spark.common.SparkTask;
import io.shoal.spark.driver.DriverLink;
import io.shoal.spark.driver.Recovery;
import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.util.TaskCompletionListener;

/** Shoal's records for one slice. */
public final class FetchedRecords {
    private final Slice slice;
    private final Recovery recovery;
    /** Both are dropped at the end, since a task may make many reads and Spark keeps each until the task is over. */
    private List<AttemptId> attempts;

    private Reader reader;

    private FetchedRecords(Shape shape, DriverLink link, Slice slice, List<AttemptId> attempts, SparkTask task) {
        this.slice = slice;
        this.attempts = attempts;
        recovery = new Recovery(link, shape, task);
        // A slice that holds nothing costs no call to anyone.
        if (attempts.isEmpty()) return;
        try {
            reader = link.shuffleOf(shape, task).reader(attempts, slice.fromPartition(), slice.toPartition(), task);
        } catch (ShoalException failure) {
            throw recovery.fromRead(attempts, slice.fromPartition(), failure);
        }
    }

    /** Each call of the result gives the reader at its next record, or null at the end. The task's end closes it. */
    public static Supplier<Reader> open(
            Shape shape,
            DriverLink link,
            Slice slice,
            List<AttemptId> attempts,
            TaskContext context,
            ShuffleReadMetricsReporter metrics) {
        var records = new FetchedRecords(shape, link, slice, attempts, new ReadTask(context, metrics));
        context.addTaskCompletionListener((TaskCompletionListener) ended -> records.close());
        return records::next;
    }

    private Reader next() {
        try {
            if (reader != null && !reader.next()) {
                reader.close();
                reader = null;
                attempts = ImmutableList.of();
            }
            return reader;
        } catch (ShoalException failure) {
            throw recovery.fromRead(attempts, slice.fromPartition(), failure);
        }
    }

    /** It may come from another thread. A later read fails, and so cannot pass for the end. */
    private void close() {
        Reader open = reader;
        if (open != null) open.close();
    }
}
