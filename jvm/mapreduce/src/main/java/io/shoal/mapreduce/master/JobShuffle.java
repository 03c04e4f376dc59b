package io.shoal.mapreduce.master;

import io.shoal.client.FallbackPolicy;
import io.shoal.client.Origin;
import io.shoal.client.ShoalException;
import io.shoal.client.Shuffle;
import io.shoal.client.ShuffleSource;
import io.shoal.client.settings.Settings;
import io.shoal.hadoop.HadoopSettings;
import io.shoal.hadoop.JobApplication;
import io.shoal.hadoop.Outage;
import io.shoal.hadoop.Ticket;
import io.shoal.mapreduce.common.ShoalCounter;
import io.shoal.mapreduce.common.TaskLink;
import java.util.Collection;
import java.util.Optional;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.jobhistory.JobHistoryParser.TaskInfo;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.util.VersionInfo;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The job's shuffle in Shoal, from the job's start until it ends or falls back. */
public final class JobShuffle {
    private static final Logger LOG = LoggerFactory.getLogger(JobShuffle.class);

    private final JobConf conf;
    private final Optional<ShoalException> exposedToken;
    private FallbackPolicy policy = FallbackPolicy.NEVER;
    private volatile JobApplication application;
    /** It is null while Hadoop's own shuffle is in use. */
    private Shuffle shuffle;

    private String refusal;
    private boolean allMapsFinished;

    /** Must be made before Hadoop copies the configuration into the job's history. */
    public JobShuffle(JobConf conf) {
        this.conf = conf;
        exposedToken = HadoopSettings.removeTokens(conf);
    }

    /** Ends with a ticket among the tasks' credentials, a fall-back, or a {@link #refusal}. */
    public void open(Job job, Credentials credentials, Collection<TaskInfo> recovered) {
        try {
            if (exposedToken.isPresent()) throw exposedToken.get();
            Settings settings = HadoopSettings.forAppMaster(conf, credentials);
            policy = settings.get(FallbackPolicy.KEY);
            if (job.getTotalReduces() == 0) LOG.info("Shoal is not used: the job has no reducers");
            else if (job.isUber()) LOG.info("Shoal is not used: an uber job runs in one process");
            else if (policy == FallbackPolicy.ALWAYS) LOG.info("Shoal is not used: shoal.fallback.policy is always");
            else if (recovered.stream().anyMatch(JobShuffle::isMapOnItsNode))
                LOG.info("Shoal is not used: the job fell back before its application master restarted");
            else create(job, settings).addTo(credentials, TaskLink.SHUFFLE_NAME);
        } catch (ShoalException failure) {
            Optional<Outage> outage = Outage.of(failure);
            if (outage.isPresent() && mayFallBack()) fallBack(outage.get());
            else refusal = Outage.describe(failure);
        }
    }

    public void close(boolean jobIsOver) {
        if (application != null) application.leave(jobIsOver);
    }

    /** Says why the job must not run. */
    Optional<String> refusal() {
        return Optional.ofNullable(refusal);
    }

    boolean isInUse() {
        return shuffle != null;
    }

    boolean mayFallBack() {
        return policy == FallbackPolicy.AUTO;
    }

    boolean reachesMaster() {
        return application.reachesMaster();
    }

    void fallBack(Outage outage) {
        LOG.warn("The job falls back to Hadoop's own shuffle. {}", outage);
        if (application != null) application.countFallback(outage.cause());
        if (shuffle != null) application.inBackground(shuffle::delete);
        shuffle = null;
    }

    /** The master frees a shuffle's slots while all of its maps have finished. */
    void reportProgress(int finished, int maps) {
        if (shuffle == null || allMapsFinished == (finished == maps)) return;
        allMapsFinished = finished == maps;
        Shuffle reported = shuffle;
        application.inBackground(() -> reported.reportProgress(finished));
    }

    private static boolean isMapOnItsNode(TaskInfo task) {
        return task.getTaskType() == TaskType.MAP && ShoalCounter.MAPS_IN_SHOAL.in(task.getCounters()) == 0;
    }

    private Ticket create(Job job, Settings settings) {
        JobSettings.check(conf, settings);
        var origin =
                new Origin("MapReduce " + VersionInfo.getVersion(), job.getID().toString(), job.getUserName());
        application = new JobApplication(settings, conf.getJobName(), origin);
        String mapper = conf.get(MRJobConfig.MAP_CLASS_ATTR, conf.get("mapred.mapper.class", ""));
        shuffle = application.shuffle(
                TaskLink.SHUFFLE_NAME, job.getTotalMaps(), job.getTotalReduces(), new ShuffleSource("map", mapper));
        return application.ticketFor(shuffle);
    }
}
