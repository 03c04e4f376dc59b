package io.shoal.tez.master;

import io.shoal.client.FallbackCause;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.Origin;
import io.shoal.client.ShoalException;
import io.shoal.client.settings.Settings;
import io.shoal.hadoop.HadoopSettings;
import io.shoal.hadoop.JobApplication;
import io.shoal.hadoop.Outage;
import io.shoal.tez.common.EdgeLink;
import io.shoal.tez.common.ShoalCounters;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.client.TezApiVersionInfo;
import org.apache.tez.dag.app.dag.impl.DAGImpl;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One DAG's application in Shoal. A DAG whose tasks get no ticket for it uses Tez's own shuffle. */
final class DagShuffles {
    private static final Logger LOG = LoggerFactory.getLogger(DagShuffles.class);
    private static final Pattern UNUSED =
            Pattern.compile("shoal\\.(stage\\.end\\.timeout|remove\\.shuffle\\.delay|rpc\\.max\\.parallelism)");

    private final DAGImpl dag;
    private JobApplication application;
    private volatile String refusal;

    DagShuffles(DAGImpl dag, Configuration conf, EdgeRewriter edges, Optional<ShoalException> exposedToken) {
        this.dag = dag;
        FallbackPolicy policy = FallbackPolicy.NEVER;
        try {
            Optional<ShoalException> exposed =
                    exposedToken.isPresent() ? exposedToken : HadoopSettings.removeTokens(conf);
            if (exposed.isPresent()) throw exposed.get();
            Settings settings = HadoopSettings.forAppMaster(conf, dag.getCredentials());
            policy = settings.get(FallbackPolicy.KEY);
            if (policy == FallbackPolicy.ALWAYS) LOG.info("Shoal is not used: shoal.fallback.policy is always");
            else if (!edges.foundAny()) LOG.info("Shoal is not used: {} has no partitioned edge", dag.getID());
            else join(conf, settings, edges);
        } catch (ShoalException failure) {
            if (policy == FallbackPolicy.AUTO && Outage.of(failure).isPresent())
                LOG.warn("{} falls back to Tez's own shuffle. {}", dag.getID(), Outage.describe(failure));
            else refusal = Outage.describe(failure);
        }
    }

    /** Says why the DAG must not run. */
    Optional<String> refusal() {
        return Optional.ofNullable(refusal);
    }

    synchronized void close(boolean dagIsOver) {
        if (application == null) return;
        for (FallbackCause cause : FallbackCause.values()) {
            if (!dagIsOver || !ShoalCounters.hasFallbacks(dag.getAllCounters(), cause)) continue;
            LOG.warn(
                    "Some output of {} fell back to Tez's own shuffle ({}). Its tasks' logs say why",
                    dag.getID(),
                    cause);
            application.countFallback(cause);
        }
        application.leave(dagIsOver);
        application = null;
    }

    private void join(Configuration conf, Settings settings, EdgeRewriter edges) {
        if (edges.wantsTls())
            HadoopSettings.requireTls(TezRuntimeConfiguration.TEZ_RUNTIME_SHUFFLE_ENABLE_SSL, settings);
        Set<String> unused = HadoopSettings.chosen(conf, UNUSED);
        unused.addAll(edges.overruled());
        if (!unused.isEmpty())
            LOG.warn("These settings have no effect on Tez's edges through Shoal: {}", String.join(", ", unused));
        var origin = new Origin(
                "Tez " + new TezApiVersionInfo().getVersion(), dag.getID().toString(), dag.getUserName());
        application = new JobApplication(settings, dag.getName(), origin);
        application
                .ticket()
                .addTo(dag.getCredentials(), EdgeLink.ticketName(dag.getID().getId()));
    }
}
