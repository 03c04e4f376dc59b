package io.shoal.tez.master;

import com.google.common.collect.HashMultimap;
import com.google.common.collect.SetMultimap;
import io.shoal.tez.common.StoredOutput;
import org.apache.tez.dag.app.dag.event.TaskAttemptEvent;
import org.apache.tez.dag.app.dag.event.TaskAttemptEventNodeFailed;
import org.apache.tez.dag.app.dag.event.TaskAttemptEventOutputFailed;
import org.apache.tez.dag.records.TaskAttemptTerminationCause;
import org.apache.tez.dag.records.TezTaskAttemptID;
import org.apache.tez.dag.records.TezTaskID;
import org.apache.tez.runtime.api.events.InputReadErrorEvent;

/**
 * Has one DAG's attempts killed, not failed, when Shoal cannot give their output. Tez would blame a failure on the
 * attempt's node, and breaks down over that of a recovered attempt, which has none.
 */
final class Reruns {
    /** Later ones count as failures, so that a DAG whose output is always lost comes to an end. */
    private static final int KILLS_PER_TASK = 3;

    private final SetMultimap<TezTaskID, TezTaskAttemptID> reported = HashMultimap.create();

    TaskAttemptEvent inPlaceOf(TaskAttemptEventOutputFailed report) {
        String why = ((InputReadErrorEvent) report.getInputFailedEvent().getEvent()).getDiagnostics();
        if (why == null || !why.startsWith(StoredOutput.UNREADABLE)) return report;
        TezTaskAttemptID attempt = report.getTaskAttemptID();
        reported.put(attempt.getTaskID(), attempt);
        if (reported.get(attempt.getTaskID()).size() > KILLS_PER_TASK) return report;
        return new TaskAttemptEventNodeFailed(attempt, why, TaskAttemptTerminationCause.OUTPUT_LOST);
    }
}
