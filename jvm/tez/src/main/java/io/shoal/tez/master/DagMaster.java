package io.shoal.tez.master;

import static io.shoal.hadoop.AppMasterMain.variable;

import io.shoal.client.ShoalException;
import io.shoal.hadoop.AppMasterMain;
import io.shoal.hadoop.HadoopSettings;
import java.io.IOException;
import java.util.Optional;
import java.util.function.Function;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.YarnUncaughtExceptionHandler;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.event.Event;
import org.apache.tez.common.AsyncDispatcher;
import org.apache.tez.common.TezClassLoader;
import org.apache.tez.common.TezUtilsInternal;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.records.DAGProtos.AMPluginDescriptorProto;
import org.apache.tez.dag.api.records.DAGProtos.ConfigurationProto;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.app.DAGAppMaster;
import org.apache.tez.dag.app.ExtensibleDagAppMaster;
import org.apache.tez.dag.app.dag.DAGTerminationCause;
import org.apache.tez.dag.app.dag.event.DAGAppMasterEventDAGFinished;
import org.apache.tez.dag.app.dag.event.DAGEventDiagnosticsUpdate;
import org.apache.tez.dag.app.dag.event.DAGEventStartDag;
import org.apache.tez.dag.app.dag.event.DAGEventTerminateDag;
import org.apache.tez.dag.app.dag.event.TaskAttemptEventOutputFailed;
import org.apache.tez.dag.app.dag.impl.DAGImpl;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tez's application master, which also gives each DAG an application in Shoal. It runs one DAG at a time. */
public final class DagMaster extends ExtensibleDagAppMaster {
    private static final Logger LOG = LoggerFactory.getLogger(DagMaster.class);
    private static final String CONCURRENT = TezConfiguration.TEZ_AM_USE_CONCURRENT_DISPATCHER;

    private final Optional<ShoalException> exposedToken;
    private volatile DagShuffles current;
    private volatile Reruns reruns;

    private DagMaster(boolean session, AMPluginDescriptorProto plugins, Configuration conf) throws IOException {
        super(ContainerId.fromString(variable("CONTAINER_ID")), session, plugins);
        exposedToken = HadoopSettings.removeTokens(conf);
        if (conf.getBoolean(CONCURRENT, false))
            LOG.warn("{} has no effect: Shoal must see the events of task attempts", CONCURRENT);
        conf.setBoolean(CONCURRENT, false);
    }

    public static void run(boolean session) {
        try {
            TezClassLoader.setupTezClassLoader();
            Thread.setDefaultUncaughtExceptionHandler(new YarnUncaughtExceptionHandler());
            ConfigurationProto given = TezUtilsInternal.readUserSpecifiedTezConfiguration(variable("PWD"));
            var conf = new Configuration();
            TezUtilsInternal.addUserSpecifiedTezConfiguration(conf, given.getConfKeyValuesList());
            UserGroupInformation.setConfiguration(conf);
            TezUtilsInternal.setSecurityUtilConfigration(LOG, conf);
            var appMaster =
                    new DagMaster(session, given.hasAmPluginDescriptor() ? given.getAmPluginDescriptor() : null, conf);
            AppMasterMain.addShutdownHook(DAGAppMaster.class, appMaster, SHUTDOWN_HOOK_PRIORITY);
            initAndStartAppMaster(appMaster, conf);
        } catch (Throwable failure) {
            LOG.error("The application master cannot start", failure);
            System.exit(1);
        }
    }

    @Override
    protected DAGImpl makeDag(DAGPlan plan, Function<DAGPlan, DAGImpl> tez) {
        var conf = new Configuration(getConfig());
        TezUtilsInternal.addUserSpecifiedTezConfiguration(
                conf, plan.getDagConf().getConfKeyValuesList());
        var edges = new EdgeRewriter(conf);
        DAGImpl dag = tez.apply(edges.rewrite(plan));
        if (current != null) current.close(false);
        current = new DagShuffles(dag, conf, edges, exposedToken);
        reruns = new Reruns();
        return dag;
    }

    @Override
    @SuppressWarnings({"rawtypes", "unchecked"}) // Tez declares its dispatcher so.
    protected AsyncDispatcher createDispatcher() {
        return new AsyncDispatcher("Central") {
            @Override
            protected void dispatch(Event event) {
                if (event instanceof DAGAppMasterEventDAGFinished && current != null) current.close(true);
                if (event instanceof DAGEventStartDag start && current.refusal().isPresent()) {
                    // The cause goes first, since Tez adds a line of its own ahead of a termination's.
                    super.dispatch(new DAGEventDiagnosticsUpdate(
                            start.getDAGID(), current.refusal().get()));
                    super.dispatch(new DAGEventTerminateDag(
                            start.getDAGID(), DAGTerminationCause.INIT_FAILURE, "No task has run."));
                } else if (event instanceof TaskAttemptEventOutputFailed report) {
                    super.dispatch(reruns.inPlaceOf(report));
                } else {
                    super.dispatch(event);
                }
            }
        };
    }

    @Override
    public void serviceStop() throws Exception {
        try {
            super.serviceStop();
        } finally {
            if (current != null) current.close(false);
        }
    }
}
