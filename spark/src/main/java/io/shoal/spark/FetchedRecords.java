package io.shoal.spark;

import io.shoal.client.AttemptId;
import io.shoal.client.DataLostException;
import io.shoal.client.Reader;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Task;
import java.util.List;
import org.apache.spark.shuffle.FetchFailedException;

/**
 * Shoal's records for one slice. A loss becomes a fetch failure, which makes Spark run the maps again. Any other error
 * fails just this task.
 */
final class FetchedRecords {
    private final Shape shape;
    private final Slice slice;
    private final LossReport report;
    /** Both are dropped at the end, since a task may make many reads and Spark keeps each until the task is over. */
    private List<AttemptId> attempts;

    private Reader reader;

    FetchedRecords(Shape shape, DriverLink link, Slice slice, List<AttemptId> attempts, int stageId, Task task) {
        this.shape = shape;
        this.slice = slice;
        this.attempts = attempts;
        report = new LossReport(link, stageId, task);
        // A slice that holds nothing costs no call to anyone.
        if (attempts.isEmpty()) return;
        reader = link.shuffleOf(shape).reader(attempts, slice.fromPartition(), slice.toPartition(), task);
    }

    /** Gives the reader at its next record, or null at the end. */
    Reader next() {
        try {
            if (reader != null && !reader.next()) {
                reader.close();
                reader = null;
                attempts = List.of();
            }
            return reader;
        } catch (DataLostException loss) {
            report.make(shape, attempts, loss.attempts());
            throw fetchFailure(loss);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            report.make(shape, List.of(), List.of());
            throw fetchFailure(failure);
        }
    }

    /** It may come from another thread. A later read fails, and so cannot pass for the end. */
    void close() {
        Reader open = reader;
        if (open != null) open.close();
    }

    /** It names no map, since the lost ones are unregistered already. Spark needs it to roll back stages all the same. */
    private RuntimeException fetchFailure(ShoalException cause) {
        return SparkApi.rethrow(new FetchFailedException(
                null, shape.shuffleId(), -1, -1, slice.fromPartition(), cause.getMessage(), cause));
    }
}
