package io.shoal.spark.read;

import io.shoal.client.AttemptId;
import io.shoal.client.DataLostException;
import io.shoal.client.Reader;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.spark.common.Shape;
import io.shoal.spark.common.Slice;
import io.shoal.spark.common.SparkTask;
import io.shoal.spark.driver.DriverLink;
import io.shoal.spark.driver.LossReport;
import java.util.List;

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

    FetchedRecords(Shape shape, DriverLink link, Slice slice, List<AttemptId> attempts, SparkTask task) {
        this.shape = shape;
        this.slice = slice;
        this.attempts = attempts;
        report = new LossReport(link, task);
        // A slice that holds nothing costs no call to anyone.
        if (attempts.isEmpty()) return;
        reader = link.shuffleOf(shape, task).reader(attempts, slice.fromPartition(), slice.toPartition(), task);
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
            throw LossReport.fetchFailure(shape, slice.fromPartition(), loss);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            report.makeForGone(shape);
            throw LossReport.fetchFailure(shape, slice.fromPartition(), failure);
        }
    }

    /** It may come from another thread. A later read fails, and so cannot pass for the end. */
    void close() {
        Reader open = reader;
        if (open != null) open.close();
    }
}
