package org.apache.tez.dag.app;

import static io.shoal.hadoop.AppMasterMain.variable;

import java.io.IOException;
import java.util.function.Function;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ApplicationConstants;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.util.SystemClock;
import org.apache.tez.common.TezCommonUtils;
import org.apache.tez.common.VersionInfo;
import org.apache.tez.dag.api.TezConstants;
import org.apache.tez.dag.api.records.DAGProtos.AMPluginDescriptorProto;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.app.dag.impl.DAGImpl;
import org.apache.tez.dag.records.TezDAGID;

/** It is in Tez's package because only a method that is private to that sees both new and recovered DAGs. */
public abstract class ExtensibleDagAppMaster extends DAGAppMaster {
    protected ExtensibleDagAppMaster(ContainerId container, boolean session, AMPluginDescriptorProto plugins)
            throws IOException {
        super(
                container.getApplicationAttemptId(),
                container,
                variable("NM_HOST"),
                Integer.parseInt(variable("NM_PORT")),
                Integer.parseInt(variable("NM_HTTP_PORT")),
                SystemClock.getInstance(),
                Long.parseLong(variable(ApplicationConstants.APP_SUBMIT_TIME_ENV)),
                session,
                variable("PWD"),
                TezCommonUtils.getTrimmedStrings(variable("LOCAL_DIRS")),
                TezCommonUtils.getTrimmedStrings(variable("LOG_DIRS")),
                System.getenv().getOrDefault(TezConstants.TEZ_CLIENT_VERSION_ENV, VersionInfo.UNKNOWN),
                UserGroupInformation.getCurrentUser().getCredentials(),
                variable("USER"),
                plugins);
    }

    /** {@code tez} makes a DAG as Tez would. */
    protected abstract DAGImpl makeDag(DAGPlan plan, Function<DAGPlan, DAGImpl> tez);

    @Override
    final DAGImpl createDAG(DAGPlan plan, TezDAGID id) {
        return makeDag(plan, changed -> super.createDAG(changed, id));
    }
}
