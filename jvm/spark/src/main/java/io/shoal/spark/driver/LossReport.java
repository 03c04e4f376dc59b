package io.shoal.spark.driver;

import com.google.common.collect.ImmutableList;
import io.shoal.client.AttemptId;
import io.shoal.spark.common.Shape;
import io.shoal.spark.common.SparkTask;
import java.util.HashSet;
import java.util.List;

/**
 * Has Spark forget every lost output that a stage reads, not just those that one task needed. A fetch failure can name
 * only one, and Spark gives up on a stage after a few.
 */
record LossReport(DriverLink link, SparkTask task) {
    /** The master has judged {@code checked} already, and found {@code lost} among them. */
    void make(Shape shape, List<AttemptId> checked, List<AttemptId> lost) {
        List<AttemptId> winners = link.winners(shape.shuffleId(), task);
        // If this task's are gone already, another task has done the rest too.
        if (lost.isEmpty() || winners.contains(lost.get(0))) {
            for (Shape input : link.repeatableInputs(task)) {
                if (input.shuffleId() != shape.shuffleId())
                    unregisterLost(input, link.winners(input.shuffleId(), task));
            }
            if (!new HashSet<>(checked).containsAll(winners)) unregisterLost(shape, winners);
        }
        link.unregister(shape.shuffleId(), lost, task);
    }

    /** The master no longer has this shuffle. The driver makes another, even if no map has finished yet. */
    void makeForGone(Shape shape) {
        link.forget(shape.shuffleId());
        link.shuffleOf(shape, task);
        make(shape, ImmutableList.of(), ImmutableList.of());
    }

    private void unregisterLost(Shape shape, List<AttemptId> winners) {
        if (winners.isEmpty()) return;
        // The master may have dropped the whole shuffle. Then the driver makes an empty one, in which all are lost.
        link.forget(shape.shuffleId());
        link.unregister(shape.shuffleId(), link.shuffleOf(shape, task).findLost(winners, task), task);
    }
}
