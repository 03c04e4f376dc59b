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
    private final ShoalHandle<?, ?, ?> handle;
    private final DriverLink link;
    private final Slice slice;
    /** Null for a slice that holds nothing, which costs no call to anyone. */
    private final Reader reader;

    FetchedRecords(ShoalHandle<?, ?, ?> handle, DriverLink link, Slice slice, List<AttemptId> attempts, Task task) {
        this.handle = handle;
        this.link = link;
        this.slice = slice;
        reader = attempts.isEmpty()
                ? null
                : link.shuffleOf(handle).reader(attempts, slice.fromPartition(), slice.toPartition(), task);
    }

    /** Gives the reader at its next record, or null at the end. */
    Reader next() {
        try {
            return reader != null && reader.next() ? reader : null;
        } catch (DataLostException loss) {
            throw fetchFailure(loss.attempts(), loss);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            link.forget(handle.shuffleId());
            throw fetchFailure(List.of(), failure);
        }
    }

    void close() {
        if (reader != null) reader.close();
    }

    /** It names no map, since the lost ones are unregistered already. Spark needs it to roll back stages all the same. */
    private RuntimeException fetchFailure(List<AttemptId> lost, ShoalException cause) {
        link.unregisterLost(handle, lost);
        return SparkApi.rethrow(new FetchFailedException(
                null, handle.shuffleId(), -1, -1, slice.fromPartition(), cause.getMessage(), cause));
    }
}
