package io.shoal.mapreduce.master;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptState;
import org.apache.hadoop.mapreduce.v2.api.records.TaskId;
import org.apache.hadoop.mapreduce.v2.api.records.TaskType;
import org.apache.hadoop.mapreduce.v2.app.job.TaskAttempt;

/** Keeps reducers from mixing the outputs of two runs of a map, if those differ. */
final class MapOutputs {
    /** It has the maps whose latest output went to Shoal. */
    private final Map<TaskId, Long> checksums = new HashMap<>();

    boolean wasInShoal(TaskId map) {
        return checksums.containsKey(map);
    }

    /** Must hear of a map's output before any reducer does. A map that the job does without has the checksum 0. */
    void finished(TaskId map, long checksum, boolean inShoal, JobControl control) {
        Long earlier = inShoal ? checksums.put(map, checksum) : checksums.remove(map);
        if (earlier == null || earlier == checksum) return;
        String why = "The output of " + map + " was lost, and its rerun wrote different output";
        List<TaskAttempt> reducers = control.attempts(TaskType.REDUCE);
        if (reducers.stream().anyMatch(reducer -> reducer.getState() == TaskAttemptState.SUCCEEDED)) {
            control.stop(why
                    + ". A reducer has finished with the earlier one, so the result would be wrong: run the job again");
            return;
        }
        for (TaskAttempt reducer : reducers) {
            if (reducer.getState() == TaskAttemptState.RUNNING || reducer.getState() == TaskAttemptState.COMMIT_PENDING)
                control.runAgain(reducer.getID(), why);
        }
    }
}
