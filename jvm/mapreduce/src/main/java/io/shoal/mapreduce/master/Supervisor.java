package io.shoal.mapreduce.master;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import io.shoal.client.FallbackCause;
import io.shoal.hadoop.Outage;
import io.shoal.mapreduce.common.Route;
import io.shoal.mapreduce.common.ShoalCounter;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.v2.api.records.Phase;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptCompletionEvent;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptCompletionEventStatus;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptId;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptState;
import org.apache.hadoop.mapreduce.v2.api.records.TaskId;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.app.job.TaskAttempt;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobSetupCompletedEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobSetupFailedEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobTaskAttemptCompletedEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.JobTaskAttemptFetchFailureEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptDiagnosticsUpdateEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptEvent;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptEventType;
import org.apache.hadoop.mapreduce.v2.app.job.event.TaskAttemptKillEvent;
import org.apache.hadoop.mapreduce.v2.app.launcher.ContainerRemoteLaunchEvent;
import org.apache.hadoop.yarn.event.Event;

/** Sees each of a job's events before Hadoop does, and steps in where a map's output is not on the map's node. */
public final class Supervisor {
    private static final String UNUSABLE_NODE = "TaskAttempt killed because it ran on unusable node";

    private final Job job;
    private final JobShuffle shuffle;
    private final int maxLosses;
    private final MapOutputs outputs = new MapOutputs();
    private final Set<TaskAttemptId> onShoal = new HashSet<>();
    private final Set<TaskId> cutOffOnce = new HashSet<>();
    private final Multiset<TaskId> losses = HashMultiset.create();

    public Supervisor(Job job, JobShuffle shuffle, int maxLosses) {
        this.job = job;
        this.shuffle = shuffle;
        this.maxLosses = maxLosses;
    }

    /** {@code hadoop} handles an event at once. */
    public void handle(Event<?> event, Consumer<Event<?>> hadoop) {
        var control = new JobControl(job, hadoop);
        if (event instanceof JobSetupCompletedEvent && shuffle.refusal().isPresent()) {
            hadoop.accept(new JobSetupFailedEvent(job.getID(), shuffle.refusal().get()));
        } else if (event instanceof JobTaskAttemptFetchFailureEvent report && onShoal.contains(report.getReduce())) {
            lost(report, control);
        } else if (event instanceof JobTaskAttemptCompletedEvent completed) {
            if (admits(completed.getCompletionEvent(), control)) hadoop.accept(event);
        } else if (event instanceof TaskAttemptEvent kill && losesOnlyItsNode(kill, control)) {
            hadoop.accept(new TaskAttemptEvent(kill.getTaskAttemptID(), TaskAttemptEventType.TA_CONTAINER_COMPLETED));
        } else {
            if (event instanceof ContainerRemoteLaunchEvent launch) route(launch);
            hadoop.accept(event);
            if (event instanceof TaskAttemptDiagnosticsUpdateEvent note) diagnosed(note, control);
            if (event instanceof JobEvent) shuffle.reportProgress(job.getCompletedMaps(), job.getTotalMaps());
        }
    }

    private void route(ContainerRemoteLaunchEvent launch) {
        TaskAttemptId id = launch.getTaskAttemptID();
        Route local = outputs.wasInShoal(id.getTaskId()) ? Route.HADOOP_AFTER_SHOAL : Route.HADOOP;
        (shuffle.isInUse() ? Route.SHOAL : local).addTo(launch.getContainerLaunchContext());
        if (shuffle.isInUse()) onShoal.add(id);
    }

    /** Hadoop kills a finished map when YARN takes its node or its container away. A person's kill stands. */
    private boolean losesOnlyItsNode(TaskAttemptEvent event, JobControl control) {
        TaskAttemptId id = event.getTaskAttemptID();
        return event.getType() == TaskAttemptEventType.TA_KILL
                && (!(event instanceof TaskAttemptKillEvent kill)
                        || kill.getMessage().startsWith(UNUSABLE_NODE))
                && shuffle.isInUse()
                && JobControl.isMap(id)
                && control.attempt(id).getState() == TaskAttemptState.SUCCEEDED;
    }

    /** Says whether reducers may hear of it. A map from an earlier application master may have used the other shuffle. */
    private boolean admits(TaskAttemptCompletionEvent completion, JobControl control) {
        TaskAttemptId id = completion.getAttemptId();
        if (!JobControl.isMap(id)) return true;
        if (completion.getStatus() == TaskAttemptCompletionEventStatus.TIPFAILED)
            outputs.finished(id.getTaskId(), 0, false, control);
        if (completion.getStatus() != TaskAttemptCompletionEventStatus.SUCCEEDED) return true;
        Counters counters = control.attempt(id).getCounters();
        boolean inShoal = onShoal.contains(id) || ShoalCounter.MAPS_IN_SHOAL.in(counters) > 0;
        if (inShoal) onShoal.add(id);
        outputs.finished(id.getTaskId(), ShoalCounter.MAP_OUTPUT_CHECKSUM.in(counters), inShoal, control);
        if (inShoal == shuffle.isInUse()) return true;
        control.runAgain(id, "Its output is not in the shuffle that the job now uses");
        return false;
    }

    /** Shoal's master has confirmed the loss, so there is no need to wait for more reducers to report it. */
    private void lost(JobTaskAttemptFetchFailureEvent report, JobControl control) {
        control.runAgain(report.getReduce(), "Shoal has lost part of its input");
        for (TaskAttemptId map : report.getMaps()) {
            if (control.attempt(map).getState() != TaskAttemptState.SUCCEEDED) continue;
            control.runAgain(map, "Shoal has lost its output");
            if (losses.add(map.getTaskId(), 1) + 1 < maxLosses) continue;
            var outage = new Outage(FallbackCause.UNREACHABLE, "it keeps losing the output of " + map.getTaskId());
            if (shuffle.mayFallBack()) fallBack(outage, control);
            else control.stop(outage.toString());
            return;
        }
    }

    /** A task's error comes here before its failure does, which Hadoop ignores once the attempt is being killed. */
    private void diagnosed(TaskAttemptDiagnosticsUpdateEvent note, JobControl control) {
        TaskAttemptId id = note.getTaskAttemptID();
        if (!shuffle.isInUse() || !shuffle.mayFallBack() || control.attempt(id).getState() != TaskAttemptState.RUNNING)
            return;
        Outage.in(String.valueOf(note.getDiagnosticInfo())).ifPresent(outage -> {
            boolean mayBeItsNode = outage.cause() == FallbackCause.UNREACHABLE && shuffle.reachesMaster();
            if (mayBeItsNode && cutOffOnce.add(id.getTaskId())) control.runAgain(id, outage.toString());
            else fallBack(outage, control);
        });
    }

    private void fallBack(Outage outage, JobControl control) {
        shuffle.fallBack(outage);
        for (TaskAttemptId id : onShoal) {
            TaskAttempt attempt = control.attempt(id);
            boolean hasItsInput = !JobControl.isMap(id)
                    && (attempt.getPhase() == Phase.SORT || attempt.getPhase() == Phase.REDUCE || attempt.isFinished());
            if (!hasItsInput) control.runAgain(id, "The job falls back to Hadoop's own shuffle. " + outage);
        }
    }
}
