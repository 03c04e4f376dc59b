package io.shoal.mapreduce.master;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptId;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptState;
import org.apache.hadoop.mapreduce.v2.api.records.TaskType;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.TaskAttempt;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobDiagnosticsUpdateEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobEventType;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptKillEvent;
import org.apache.hadoop.yarn.event.Event;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Acts on a job at once, on its dispatcher's thread, so that no other event comes between a decision and its effect. */
record JobControl(Job job, Consumer<Event<?>> hadoop) {
    private static final Logger LOG = LoggerFactory.getLogger(JobControl.class);

    TaskAttempt attempt(TaskAttemptId id) {
        return job.getTask(id.getTaskId()).getAttempt(id);
    }

    List<TaskAttempt> attempts(TaskType type) {
        List<TaskAttempt> attempts = new ArrayList<>();
        job.getTasks(type)
                .values()
                .forEach(task -> attempts.addAll(task.getAttempts().values()));
        return attempts;
    }

    /** Unlike a failure, this counts against neither the task nor its node, which are not to blame. */
    void runAgain(TaskAttemptId id, String why) {
        TaskAttemptState state = attempt(id).getState();
        if (state == TaskAttemptState.KILLED || state == TaskAttemptState.FAILED) return;
        LOG.info("{} runs again: {}", id, why);
        hadoop.accept(new TaskAttemptKillEvent(id, why, isMap(id)));
    }

    void stop(String why) {
        LOG.error(why);
        hadoop.accept(new JobDiagnosticsUpdateEvent(job.getID(), why));
        hadoop.accept(new JobEvent(job.getID(), JobEventType.JOB_KILL));
    }

    static boolean isMap(TaskAttemptId id) {
        return id.getTaskId().getTaskType() == TaskType.MAP;
    }
}
