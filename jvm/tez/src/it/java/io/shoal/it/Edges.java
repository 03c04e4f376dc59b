package io.shoal.it;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;
import org.apache.tez.client.TezClient;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.DAG;
import org.apache.tez.dag.api.Edge;
import org.apache.tez.dag.api.ProcessorDescriptor;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.Vertex;
import org.apache.tez.dag.api.client.DAGStatus;
import org.apache.tez.dag.library.vertexmanager.ShuffleVertexManager;
import org.apache.tez.runtime.api.ProcessorContext;
import org.apache.tez.runtime.library.api.KeyValueReader;
import org.apache.tez.runtime.library.api.KeyValueWriter;
import org.apache.tez.runtime.library.api.KeyValuesReader;
import org.apache.tez.runtime.library.api.Partitioner;
import org.apache.tez.runtime.library.conf.OrderedPartitionedKVEdgeConfig;
import org.apache.tez.runtime.library.conf.UnorderedPartitionedKVEdgeConfig;
import org.apache.tez.runtime.library.processor.SimpleProcessor;

/** Sends each number over an ordered and then an unordered edge, in one DAG for each output folder that it is given. */
public final class Edges extends Configured implements Tool {
    private static final int SOURCES = 2;
    private static final String PADDING = " padding".repeat(22);

    public static void main(String[] args) throws Exception {
        System.exit(ToolRunner.run(new TezConfiguration(), new Edges(), args));
    }

    @Override
    public int run(String[] outputs) throws Exception {
        TezClient tez = TezClient.create("Edges", new TezConfiguration(getConf()));
        tez.start();
        try {
            for (String output : outputs) {
                Files.createDirectory(Paths.get(output));
                DAGStatus status = tez.submitDAG(dag(output)).waitForCompletion();
                if (status.getState() != DAGStatus.State.SUCCEEDED) {
                    System.out.println("diagnostics: " + String.join("\n", status.getDiagnostics()));
                    return 1;
                }
                Files.createFile(Paths.get(output, "_SUCCESS"));
            }
            return 0;
        } finally {
            tez.stop();
        }
    }

    private DAG dag(String output) throws IOException {
        var conf = new Configuration(getConf());
        conf.set("edges.output", output);
        conf.setBoolean(ShuffleVertexManager.TEZ_SHUFFLE_VERTEX_MANAGER_ENABLE_AUTO_PARALLEL, true);
        Vertex source = vertex("source", Source.class, SOURCES, conf);
        Vertex sorter = vertex("sorter", Sorter.class, 8, conf)
                .setVertexManagerPlugin(
                        ShuffleVertexManager.createConfigBuilder(conf).build());
        Vertex sink = vertex("sink", Sink.class, 2, conf);
        String key = IntWritable.class.getName();
        String value = Text.class.getName();
        var ordered = OrderedPartitionedKVEdgeConfig.newBuilder(key, value, EvenOnly.class.getName())
                .setFromConfiguration(conf)
                .build();
        var unordered = UnorderedPartitionedKVEdgeConfig.newBuilder(key, value, EvenOnly.class.getName())
                .setFromConfiguration(conf)
                .build();
        return DAG.create("Edges")
                .addVertex(source)
                .addVertex(sorter)
                .addVertex(sink)
                .addEdge(Edge.create(source, sorter, ordered.createDefaultEdgeProperty()))
                .addEdge(Edge.create(sorter, sink, unordered.createDefaultEdgeProperty()));
    }

    private static Vertex vertex(String name, Class<?> type, int tasks, Configuration conf) throws IOException {
        return Vertex.create(
                name,
                ProcessorDescriptor.create(type.getName()).setUserPayload(TezUtils.createUserPayloadFromConf(conf)),
                tasks);
    }

    /** It leaves every other partition empty. */
    public static final class EvenOnly implements Partitioner {
        @Override
        public int getPartition(Object key, Object value, int partitions) {
            return ((IntWritable) key).get() % partitions & -2;
        }
    }

    private abstract static class Scripted extends SimpleProcessor {
        Scripted(ProcessorContext context) {
            super(context);
        }

        abstract void work(Configuration conf) throws Exception;

        @Override
        public void run() throws Exception {
            ProcessorContext context = getContext();
            Configuration conf = TezUtils.createConfFromUserPayload(context.getUserPayload());
            String attempt =
                    context.getTaskVertexName() + context.getTaskIndex() + "." + context.getTaskAttemptNumber();
            Script.step(conf, attempt, "start");
            work(conf);
            Script.step(conf, attempt, "end");
        }
    }

    public static final class Source extends Scripted {
        public Source(ProcessorContext context) {
            super(context);
        }

        @Override
        void work(Configuration conf) throws Exception {
            var out = (KeyValueWriter) getOutputs().get("sorter").getWriter();
            int numbers = conf.getInt("edges.numbers", 0);
            var keys = new Random(getContext().getTaskIndex());
            for (int number = getContext().getTaskIndex(); number < numbers; number += SOURCES)
                out.write(new IntWritable(keys.nextInt(numbers)), new Text(number + PADDING));
        }
    }

    public static final class Sorter extends Scripted {
        public Sorter(ProcessorContext context) {
            super(context);
        }

        @Override
        void work(Configuration conf) throws Exception {
            var in = (KeyValuesReader) getInputs().get("source").getReader();
            var out = (KeyValueWriter) getOutputs().get("sink").getWriter();
            for (int last = -1; in.next(); ) {
                var key = (IntWritable) in.getCurrentKey();
                if (key.get() <= last) throw new IOException("the key " + key + " came after " + last);
                last = key.get();
                for (Object value : in.getCurrentValues()) out.write(key, value);
            }
        }
    }

    public static final class Sink extends Scripted {
        public Sink(ProcessorContext context) {
            super(context);
        }

        @Override
        void work(Configuration conf) throws Exception {
            var in = (KeyValueReader) getInputs().get("sorter").getReader();
            List<String> lines = new ArrayList<>();
            while (in.next()) lines.add(in.getCurrentValue().toString().replace(PADDING, ""));
            Files.write(
                    Paths.get(conf.get("edges.output"), "part-" + getContext().getTaskIndex()), lines);
        }
    }
}
