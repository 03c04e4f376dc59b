package io.shoal.it;

import org.apache.flink.api.common.functions.Partitioner;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.CoMapFunction;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.SimpleOperatorFactory;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;
import org.apache.flink.streaming.api.transformations.StreamExchangeMode;
import org.apache.flink.streaming.runtime.partitioner.RebalancePartitioner;
import org.apache.flink.util.Collector;

/** The DataStream job: producers, one kind of edge, and consumers that sum up what they get. */
final class Exchange {
    private Exchange() {}

    static String submit(Configuration config, Plan plan) throws Exception {
        var env = new StreamExecutionEnvironment(config);
        consume(edge(produce(env, plan), plan), plan);
        return env.executeAsync("exchange").getJobID().toString();
    }

    /** Runs two jobs, of which the second reads what the first has cached, and gives the second's id. */
    static String runCached(Configuration config, Plan plan) throws Exception {
        var env = new StreamExecutionEnvironment(config);
        DataStream<Tuple3<Integer, Long, byte[]>> cached = produce(env, plan).cache();
        consume(edge(cached, plan), plan);
        env.execute("filling");
        consume(edge(cached, plan), plan);
        return env.execute("reusing").getJobID().toString();
    }

    private static SingleOutputStreamOperator<Tuple3<Integer, Long, byte[]>> produce(
            StreamExecutionEnvironment env, Plan plan) {
        var producer = new Chained<>(new Producer(plan), ChainingStrategy.ALWAYS);
        TypeInformation<Tuple3<Integer, Long, byte[]>> type =
                Types.TUPLE(Types.INT, Types.LONG, Types.PRIMITIVE_ARRAY(Types.BYTE));
        return env.fromSequence(1, plan.maps())
                .setParallelism(plan.maps())
                .transform("map", type, producer)
                .setParallelism(plan.maps());
    }

    private static <T> DataStream<T> blocking(DataStream<T> input) {
        var edge = new PartitionTransformation<>(
                input.getTransformation(), new RebalancePartitioner<T>(), StreamExchangeMode.BATCH);
        return new DataStream<>(input.getExecutionEnvironment(), edge);
    }

    private static DataStream<Tuple3<Integer, Long, byte[]>> edge(
            DataStream<Tuple3<Integer, Long, byte[]>> input, Plan plan) {
        return switch (plan.edge()) {
            case "hash" -> input.keyBy(new KeyOf());
            case "range" ->
                input.partitionCustom(
                        (Partitioner<Integer>) (key, parts) -> (int) ((long) key * parts / plan.keys()), new KeyOf());
            case "rebalance" -> input.rebalance();
            case "rescale" -> input.rescale();
            case "forward" -> input.forward();
            case "broadcast" -> input.broadcast();
            case "global" -> input.global();
            case "union" ->
                input.union(input.getExecutionEnvironment()
                                .fromSequence(1, 1)
                                .setParallelism(1)
                                .flatMap(new Nothing<Tuple3<Integer, Long, byte[]>>(plan), input.getType())
                                .setParallelism(1))
                        .keyBy(new KeyOf());
            case "diamond" ->
                input.rebalance()
                        .connect(blocking(input))
                        .map(new Either<Tuple3<Integer, Long, byte[]>>(), input.getType())
                        .setParallelism(plan.reducers());
            default -> throw new IllegalArgumentException(plan.edge());
        };
    }

    private static void consume(DataStream<Tuple3<Integer, Long, byte[]>> input, Plan plan) {
        var consumer = new Chained<>(new Summer(plan), ChainingStrategy.HEAD);
        var sums = input.transform("reduce", Types.VOID, consumer);
        if (plan.reducers() > 0) sums.setParallelism(plan.reducers());
    }

    /** Flink 1.20 and 2 differ in how an operator is chained unless told. */
    private static final class Chained<I, O> extends SimpleOperatorFactory<O>
            implements OneInputStreamOperatorFactory<I, O> {
        Chained(OneInputStreamOperator<I, O> operator, ChainingStrategy strategy) {
            super(operator);
            setChainingStrategy(strategy);
        }
    }

    private static final class Nothing<T> extends RichFlatMapFunction<Long, T> {
        private final Plan plan;

        Nothing(Plan plan) {
            this.plan = plan;
        }

        @Override
        public void flatMap(Long ignored, Collector<T> output) throws Exception {
            plan.pass("other", getRuntimeContext().getTaskInfo());
        }
    }

    private static final class Either<T> implements CoMapFunction<T, T, T> {
        @Override
        public T map1(T record) {
            return record;
        }

        @Override
        public T map2(T record) {
            return record;
        }
    }

    private static final class KeyOf implements KeySelector<Tuple3<Integer, Long, byte[]>, Integer> {
        @Override
        public Integer getKey(Tuple3<Integer, Long, byte[]> record) {
            return record.f0;
        }
    }
}
