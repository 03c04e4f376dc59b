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

/** Shoal's records for one slice. */
final class FetchedRecords {
    private final Slice slice;
    private final Recovery recovery;
    /** Both are dropped at the end, since a task may make many reads and Spark keeps each until the task is over. */
    private List<AttemptId> attempts;

    private Reader reader;

    FetchedRecords(Shape shape, DriverLink link, Slice slice, List<AttemptId> attempts, SparkTask task) {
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

    /** Gives the reader at its next record, or null at the end. */
    Reader next() {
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
    void close() {
        Reader open = reader;
        if (open != null) open.close();
    }
}
