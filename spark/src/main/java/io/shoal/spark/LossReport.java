package io.shoal.spark;

import io.shoal.client.AttemptId;
import io.shoal.client.Task;
import java.util.HashSet;
import java.util.List;

/**
 * Has Spark forget every lost output that a stage reads, not just those that one task needed. A fetch failure can name
 * only one, and Spark gives up on a stage after a few.
 */
record LossReport(DriverLink link, int stageId, Task task) {
    /** The master has judged {@code checked} already, and found {@code lost} among them. */
    void make(Shape shape, List<AttemptId> checked, List<AttemptId> lost) {
        List<AttemptId> winners = link.winners(shape.shuffleId());
        // If this task's are gone already, another task has done the rest too.
        if (lost.isEmpty() || winners.contains(lost.get(0))) {
            for (Shape input : link.repeatableInputs(stageId)) {
                if (input.shuffleId() != shape.shuffleId()) unregisterLost(input, link.winners(input.shuffleId()));
            }
            if (!new HashSet<>(checked).containsAll(winners)) unregisterLost(shape, winners);
        }
        link.unregister(shape.shuffleId(), lost);
    }

    private void unregisterLost(Shape shape, List<AttemptId> winners) {
        if (winners.isEmpty()) return;
        // The master may have dropped the whole shuffle. Then the driver makes an empty one, in which all are lost.
        link.forget(shape.shuffleId());
        link.unregister(shape.shuffleId(), link.shuffleOf(shape).findLost(winners, task));
    }
}
