package io.shoal.tez.master;

import com.google.common.collect.ImmutableMap;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.settings.EngineSettings;
import io.shoal.hadoop.HadoopSettings;
import io.shoal.tez.read.ShoalOrderedInput;
import io.shoal.tez.read.ShoalUnorderedInput;
import io.shoal.tez.write.ShoalOrderedOutput;
import io.shoal.tez.write.ShoalUnorderedOutput;
import java.io.IOException;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.DagTypeConverters;
import org.apache.tez.dag.api.OutputDescriptor;
import org.apache.tez.dag.api.TezUncheckedException;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.api.records.DAGProtos.EdgePlan;
import org.apache.tez.dag.api.records.DAGProtos.TezEntityDescriptorProto;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.library.input.OrderedGroupedKVInput;
import org.apache.tez.runtime.library.input.UnorderedKVInput;
import org.apache.tez.runtime.library.output.OrderedPartitionedKVOutput;
import org.apache.tez.runtime.library.output.UnorderedPartitionedKVOutput;

/** Puts Shoal's outputs and inputs in the place of Tez's on a DAG's partitioned edges. */
final class EdgeRewriter {
    private static final Map<String, String> OUTPUTS = ImmutableMap.of(
            OrderedPartitionedKVOutput.class.getName(), ShoalOrderedOutput.class.getName(),
            UnorderedPartitionedKVOutput.class.getName(), ShoalUnorderedOutput.class.getName());
    private static final Map<String, String> INPUTS = ImmutableMap.of(
            OrderedGroupedKVInput.class.getName(), ShoalOrderedInput.class.getName(),
            UnorderedKVInput.class.getName(), ShoalUnorderedInput.class.getName());

    /** An output is pushed from one file, and an input is handed over in files. Tez's defaults are these too. */
    private static final Map<String, Boolean> NEEDED = ImmutableMap.of(
            TezRuntimeConfiguration.TEZ_RUNTIME_PIPELINED_SHUFFLE_ENABLED, false,
            TezRuntimeConfiguration.TEZ_RUNTIME_ENABLE_FINAL_MERGE_IN_OUTPUT, true,
            TezRuntimeConfiguration.TEZ_RUNTIME_OPTIMIZE_LOCAL_FETCH, true,
            TezRuntimeConfiguration.TEZ_RUNTIME_OPTIMIZE_SHARED_FETCH, false);

    private final Configuration dagConf;
    private final Set<String> overruled = new TreeSet<>();
    private boolean foundAny;
    private boolean wantsTls;

    EdgeRewriter(Configuration dagConf) {
        this.dagConf = dagConf;
    }

    DAGPlan rewrite(DAGPlan plan) {
        if ("always".equalsIgnoreCase(dagConf.getTrimmed(EngineSettings.PREFIX + FallbackPolicy.KEY.name())))
            return plan;
        DAGPlan.Builder changed = plan.toBuilder();
        for (int index = 0; index < plan.getEdgeCount(); index++) {
            EdgePlan edge = plan.getEdge(index);
            String output = OUTPUTS.get(edge.getEdgeSource().getClassName());
            String input = INPUTS.get(edge.getEdgeDestination().getClassName());
            if (output == null || input == null) continue;
            foundAny = true;
            changed.setEdge(
                    index,
                    edge.toBuilder()
                            .setEdgeSource(replace(edge.getEdgeSource(), output))
                            .setEdgeDestination(replace(edge.getEdgeDestination(), input)));
        }
        return changed.build();
    }

    boolean foundAny() {
        return foundAny;
    }

    boolean wantsTls() {
        return wantsTls;
    }

    Set<String> overruled() {
        return overruled;
    }

    private TezEntityDescriptorProto replace(TezEntityDescriptorProto end, String className) {
        try {
            // Outputs and inputs are described alike.
            OutputDescriptor given = DagTypeConverters.convertOutputDescriptorFromDAGPlan(end);
            Configuration conf = TezUtils.createConfFromUserPayload(given.getUserPayload());
            NEEDED.forEach((key, value) -> {
                if (flag(conf, key, value) != value) overruled.add(key);
                conf.setBoolean(key, value);
            });
            wantsTls |= flag(conf, TezRuntimeConfiguration.TEZ_RUNTIME_SHUFFLE_ENABLE_SSL, false);
            for (String key : EngineSettings.select(dagConf).keySet()) conf.set(key, dagConf.get(key));
            HadoopSettings.removeTokens(conf);
            given.setUserPayload(TezUtils.createUserPayloadFromConf(conf));
            return end.toBuilder()
                    .setClassName(className)
                    .setTezUserPayload(DagTypeConverters.convertToDAGPlan(given).getTezUserPayload())
                    .build();
        } catch (IOException failure) {
            throw new TezUncheckedException("the settings of " + end.getClassName() + " cannot be read", failure);
        }
    }

    private boolean flag(Configuration edgeConf, String key, boolean usual) {
        return edgeConf.getBoolean(key, dagConf.getBoolean(key, usual));
    }
}
