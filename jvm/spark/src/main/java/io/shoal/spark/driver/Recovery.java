package io.shoal.spark.driver;

import io.shoal.client.AttemptId;
import io.shoal.client.DataLostException;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.spark.common.Shape;
import io.shoal.spark.common.SparkApi;
import io.shoal.spark.common.SparkTask;
import java.io.IOException;
import java.util.List;
import org.apache.spark.shuffle.FetchFailedException;

/**
 * Turns Shoal's failure into what a task must throw. After a loss or a fall-back that is a fetch failure, which has
 * Spark retry the stage, even where it would not retry a task. Any other error fails just the task.
 */
public record Recovery(DriverLink link, Shape shape, SparkTask task) {
    public RuntimeException fromRead(List<AttemptId> attempts, int partition, ShoalException failure) {
        var report = new LossReport(link, task);
        try {
            if (failure instanceof DataLostException loss) report.make(shape, attempts, loss.attempts());
            else if (failure.code() == Code.NOT_FOUND) report.makeForGone(shape);
            else throw failure;
        } catch (ShoalException unhandled) {
            int blamed = link.tryToGiveUpReading(shape, unhandled, task);
            if (blamed >= 0) return fetchFailure(blamed, partition, failure);
            // It may pass through this task's writer, which would take Shoal's own exception for a failed push.
            return SparkApi.rethrow(new IOException(unhandled.getMessage(), unhandled));
        }
        return fetchFailure(shape.shuffleId(), partition, failure);
    }

    public RuntimeException fromWrite(ShoalException failure) {
        // The next try, or the next shuffle, may then find room under the quota.
        if (failure.code() == Code.LIMIT_EXCEEDED) link.makeRoom(task);
        try {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            // The finished maps went with the shuffle.
            new LossReport(link, task).makeForGone(shape);
        } catch (ShoalException unhandled) {
            if (!link.tryToFallBack(shape, unhandled, task)) return unhandled;
        }
        return fetchFailure(shape.shuffleId(), -1, failure);
    }

    /** For a map whose whole output is on its executor's disk too. It returns if the task may leave it there. */
    public void fallBackInPlace(ShoalException failure) {
        if (!link.tryToFallBack(shape, failure, task)) throw fromWrite(failure);
        if (failure.code() == Code.LIMIT_EXCEEDED) link.makeRoom(task);
    }

    /** It names no map, since the lost ones are unregistered already. Spark needs it to roll back stages all the same. */
    private static RuntimeException fetchFailure(int shuffleId, int partition, ShoalException cause) {
        return SparkApi.rethrow(
                new FetchFailedException(null, shuffleId, -1, -1, partition, cause.getMessage(), cause));
    }
}
