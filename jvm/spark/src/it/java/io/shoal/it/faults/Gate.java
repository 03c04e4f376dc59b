package io.shoal.it.faults;

import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;

/**
 * Holds some tasks at an exact record until the test lets them go, so that a fault needs no timing. A task leaves a
 * file in {@code folder} when it arrives, and waits for one named {@code open}.
 *
 * @param fail whether a task's first attempt then throws
 */
record Gate(String folder, Plan.Stage stage, int from, int to, int afterRecords, boolean fail) implements Serializable {
    private static final long POLL_MS = 20;

    <T> Iterator<T> guard(Iterator<T> input, TaskContext task) {
        return new Iterator<>() {
            private int taken;
            private boolean passed;

            @Override
            public boolean hasNext() {
                if (!passed && taken == afterRecords) {
                    passed = true;
                    pass(task);
                }
                return input.hasNext();
            }

            @Override
            public T next() {
                taken++;
                return input.next();
            }
        };
    }

    private void pass(TaskContext task) {
        long pid = ProcessHandle.current().pid();
        try {
            Files.write(Path.of(folder, "arrived-" + task.taskAttemptId() + "-" + pid), new byte[0]);
            while (!Files.exists(Path.of(folder, "open"))) {
                task.killTaskIfInterrupted();
                Thread.sleep(POLL_MS);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new TaskKilledException("interrupted at a gate");
        }
        if (fail && task.attemptNumber() == 0 && task.stageAttemptNumber() == 0) {
            throw new IllegalStateException("a planned failure");
        }
    }
}
