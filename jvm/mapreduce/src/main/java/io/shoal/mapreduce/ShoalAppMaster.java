package io.shoal.mapreduce;

import static io.shoal.hadoop.AppMasterMain.variable;

import io.shoal.hadoop.AppMasterMain;
import io.shoal.mapreduce.master.JobShuffle;
import io.shoal.mapreduce.master.Supervisor;
import java.lang.reflect.Field;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.v2.app.MRAppMaster;
import org.apache.hadoop.mapreduce.v2.app.job.Job;
import org.apache.hadoop.mapreduce.v2.util.MRWebAppUtil;
import org.apache.hadoop.util.ExitUtil;
import org.apache.hadoop.yarn.YarnUncaughtExceptionHandler;
import org.apache.hadoop.yarn.api.ApplicationConstants;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.AsyncDispatcher;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.Event;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * MapReduce's application master, which also owns the job's shuffle in Shoal. A job names it at the end of
 * {@code yarn.app.mapreduce.am.command-opts}, where Java takes it for the main class.
 */
public final class ShoalAppMaster extends MRAppMaster {
    private static final Logger LOG = LoggerFactory.getLogger(ShoalAppMaster.class);

    private final JobShuffle shuffle;
    private volatile Supervisor supervisor;

    private ShoalAppMaster(ContainerId container, JobConf conf) {
        super(
                container.getApplicationAttemptId(),
                container,
                variable("NM_HOST"),
                Integer.parseInt(variable("NM_PORT")),
                Integer.parseInt(variable("NM_HTTP_PORT")),
                Long.parseLong(variable(ApplicationConstants.APP_SUBMIT_TIME_ENV)));
        shuffle = new JobShuffle(conf);
    }

    public static void main(String[] ignored) {
        try {
            Thread.setDefaultUncaughtExceptionHandler(new YarnUncaughtExceptionHandler());
            // Without this flag, Hadoop takes the process for a test and does not let it exit.
            Field started = MRAppMaster.class.getDeclaredField("mainStarted");
            started.setAccessible(true);
            started.set(null, true);

            var conf = new JobConf(new YarnConfiguration());
            conf.addResource(new Path(MRJobConfig.JOB_CONF_FILE));
            conf.set(MRJobConfig.USER_NAME, variable("USER"));
            MRWebAppUtil.initialize(conf);
            var appMaster = new ShoalAppMaster(ContainerId.fromString(variable("CONTAINER_ID")), conf);
            AppMasterMain.addShutdownHook(MRAppMaster.class, appMaster, SHUTDOWN_HOOK_PRIORITY);
            initAndStartAppMaster(appMaster, conf, variable("USER"));
        } catch (Throwable failure) {
            LOG.error("The application master cannot start", failure);
            ExitUtil.terminate(1, failure);
        }
    }

    @Override
    @SuppressWarnings("rawtypes") // Hadoop declares the method so.
    protected Dispatcher createDispatcher() {
        return new AsyncDispatcher() {
            @Override
            protected void dispatch(Event event) {
                Supervisor present = supervisor;
                if (present == null) super.dispatch(event);
                else present.handle(event, super::dispatch);
            }
        };
    }

    /** By now the job knows its tasks, and none has a container. */
    @Override
    protected void startJobs() {
        Job job = getContext().getJob(getJobId());
        shuffle.open(job, getCredentials(), getCompletedTaskFromPreviousRun().values());
        supervisor = new Supervisor(job, shuffle, getConfig().getInt(MRJobConfig.MAP_MAX_ATTEMPTS, 4));
        super.startJobs();
    }

    @Override
    protected void serviceStop() throws Exception {
        try {
            super.serviceStop();
        } finally {
            shuffle.close(isLastAMRetry());
        }
    }
}
