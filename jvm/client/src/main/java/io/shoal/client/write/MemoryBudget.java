package io.shoal.client.write;

import io.shoal.client.Task;
import io.shoal.client.wire.Limits;

/** The memory of one part of a writer: within a limit, and granted by the task in steps. */
public final class MemoryBudget {
    /** The first step may be used even if it is refused, so that a task that is short of memory still moves. */
    private static final long STEP_BYTES = Limits.MIB;

    private final Task task;
    private final long limitBytes;
    private long used;
    private long granted;
    private long usable;

    public MemoryBudget(Task task, long limitBytes) {
        this.task = task;
        this.limitBytes = limitBytes;
    }

    /** Counts the bytes as used, if they can be had. */
    public boolean tryUse(long bytes) {
        long wanted = used + bytes;
        if (wanted > limitBytes) return false;
        if (wanted > usable) {
            granted += task.acquireMemory(Math.min(wanted + STEP_BYTES, limitBytes) - granted);
            usable = Math.max(granted, STEP_BYTES);
            if (wanted > usable) return false;
        }
        used = wanted;
        return true;
    }

    /** Passes the limit, for the one thing without which there is no progress. */
    public void force(long bytes) {
        used += bytes;
    }

    public void free(long bytes) {
        used -= bytes;
    }

    /** Gives all back to the task. Nothing may be in use any more. */
    public void release() {
        task.releaseMemory(granted);
        used = 0;
        granted = 0;
        usable = 0;
    }
}
