package io.shoal.it;

import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.apache.flink.api.common.TaskInfo;

/**
 * A job of two stages, as test/flink/support/exchange.ts describes it.
 *
 * @param folder where tasks note their runs, and where a test puts the files that hold them up
 */
public record Plan(
        String edge, int maps, int reducers, long records, int recordBytes, int keys, boolean changes, String folder)
        implements Serializable {
    /** Notes that a task has reached this point, and waits while a file holds all tasks there, or this attempt. */
    void pass(String point, TaskInfo task) throws IOException, InterruptedException {
        String run = point + "-" + task.getIndexOfThisSubtask() + "-" + task.getAttemptNumber();
        Files.writeString(Path.of(folder, "runs"), run + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        while (Files.exists(Path.of(folder, "hold-" + point)) || Files.exists(Path.of(folder, "hold-" + run)))
            Thread.sleep(20);
    }
}
