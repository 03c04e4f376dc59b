package io.shoal.mapreduce.read;

import io.shoal.client.AttemptId;
import io.shoal.mapreduce.common.TaskLink;
import java.io.IOException;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskCompletionEvent;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;

/** Follows the application master's log of maps, and hands out exactly one successful attempt of each. */
final class FinishedMaps {
    private static final int EVENTS_PER_CALL = 1000;

    private final TaskUmbilicalProtocol appMaster;
    private final TaskAttemptID reducer;
    private final BitSet settled = new BitSet();
    private int eventsSeen;

    FinishedMaps(TaskUmbilicalProtocol appMaster, TaskAttemptID reducer) {
        this.appMaster = appMaster;
        this.reducer = reducer;
    }

    /** Counts the maps that were handed out, and those that the job does without. */
    int settled() {
        return settled.cardinality();
    }

    /** Gives the attempts that have succeeded since the last call and still count. The caller must read them all. */
    Map<AttemptId, TaskAttemptID> takeNew() throws IOException {
        Map<Integer, TaskAttemptID> winners = new TreeMap<>();
        TaskCompletionEvent[] events;
        do {
            events = appMaster
                    .getMapCompletionEvents(reducer.getJobID(), eventsSeen, EVENTS_PER_CALL, reducer)
                    .getMapTaskCompletionEvents();
            eventsSeen += events.length;
            for (TaskCompletionEvent event : events) {
                TaskAttemptID attempt = event.getTaskAttemptId();
                int map = attempt.getTaskID().getId();
                switch (event.getTaskStatus()) {
                    case SUCCEEDED -> winners.put(map, attempt);
                    case TIPFAILED -> settled.set(map);
                    default -> winners.remove(map, attempt);
                }
            }
        } while (events.length == EVENTS_PER_CALL);

        Map<AttemptId, TaskAttemptID> taken = new LinkedHashMap<>();
        winners.forEach((map, attempt) -> {
            // A rerun is passed over. If its output differs, the application master starts this reducer again.
            if (!settled.get(map)) taken.put(TaskLink.idOf(attempt), attempt);
            settled.set(map);
        });
        return taken;
    }
}
