package io.shoal.it.faults;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.shoal.it.faults.Plan.Stage;
import io.shoal.it.faults.Tally.Writer;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkException;
import org.apache.spark.SparkExecutorInfo;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.SparkSession;

/** The steps of a {@link Plan}'s job. Its RDD is kept, so that no garbage collection releases the shuffle. */
public final class Jobs {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, JavaPairRDD<Long, byte[]>> BUILT = new ConcurrentHashMap<>();

    /** {@code got} and {@code wanted} have a digest for each partition. */
    record Result(List<String> got, List<String> wanted, List<Writer> writers) {}

    private Jobs() {}

    /** Runs only the map stage. */
    public static void write(SparkSession spark, JsonNode args) throws SparkException {
        ShuffleDependency<?, ?, ?> shuffle = (ShuffleDependency<?, ?, ?>)
                built(spark, plan(args)).rdd().dependencies().head();
        spark.sparkContext().submitMapStage(shuffle).get();
    }

    /** Runs the reduce stage, after any maps that are missing. */
    public static Result read(SparkSession spark, JsonNode args) {
        Plan plan = plan(args);
        List<Tally> tallies = built(spark, plan)
                .mapPartitions(records ->
                        List.of(Tally.of(plan.gated(Stage.REDUCE, records))).iterator())
                .collect();
        List<String> wanted = IntStream.range(0, plan.partitions())
                .mapToObj(partition -> Tally.expected(plan, partition).digest())
                .toList();
        List<Writer> writers = tallies.stream()
                .flatMap(tally -> tally.writers().stream())
                .distinct()
                .sorted(Comparator.comparingInt(Writer::map))
                .toList();
        return new Result(tallies.stream().map(Tally::digest).toList(), wanted, writers);
    }

    /** Shuffles random rows of a kibibyte, counts them, and keeps no reference to the query. */
    public static long throwAwayQuery(SparkSession spark, JsonNode args) {
        return spark.range(0, args.get("rows").asLong(), 1, 4)
                .map((MapFunction<Long, byte[]>) Jobs::randomRow, Encoders.BINARY())
                .repartition(4)
                .filter("length(value) > 0")
                .javaRDD()
                .count();
    }

    private static byte[] randomRow(long seed) {
        byte[] row = new byte[1024];
        new SplittableRandom(seed).nextBytes(row);
        return row;
    }

    /** Has Spark release the job's shuffles. The job can still be run again. */
    public static void release(SparkSession spark, JsonNode args) {
        BUILT.get(plan(args).name()).rdd().cleanShuffleDependencies(true);
    }

    /** Ends and releases every job, for the next test. */
    public static void reset(SparkSession spark, JsonNode args) {
        spark.sparkContext().cancelAllJobs();
        BUILT.values().stream()
                .filter(records -> records.context() == spark.sparkContext())
                .forEach(records -> records.rdd().cleanShuffleDependencies(true));
        BUILT.clear();
    }

    /** As in Spark's UI, no thread is interrupted. */
    public static void cancel(SparkSession spark, JsonNode args) {
        spark.sparkContext().cancelAllJobs();
    }

    /** Counts the tasks of this JVM that are waiting for the master, or for the driver. */
    public static long tasksWaitingInShoal(SparkSession spark, JsonNode args) {
        return Thread.getAllStackTraces().entrySet().stream()
                .filter(thread -> thread.getKey().getName().matches("Executor task launch worker.*|shoal-look-up"))
                .filter(thread -> thread.getKey().getState() == Thread.State.TIMED_WAITING)
                .map(thread -> Arrays.toString(thread.getValue()))
                .filter(stack -> stack.contains("MasterClient.repeat")
                        || stack.contains("Waiting.checking")
                        || stack.contains("DriverLink.ask"))
                .count();
    }

    public static int executors(SparkSession spark, JsonNode args) {
        return spark.sparkContext().getExecutorIds().size();
    }

    public static int runningTasks(SparkSession spark, JsonNode args) {
        return Arrays.stream(spark.sparkContext().statusTracker().getExecutorInfos())
                .mapToInt(SparkExecutorInfo::numRunningTasks)
                .sum();
    }

    private static Plan plan(JsonNode args) {
        return JSON.convertValue(args, Plan.class);
    }

    private static JavaPairRDD<Long, byte[]> built(SparkSession spark, Plan plan) {
        return BUILT.computeIfAbsent(plan.name(), name -> Pipelines.build(spark, plan));
    }
}
