package io.shoal.it.faults;

import com.google.common.collect.Iterators;
import io.shoal.it.faults.Plan.Stage;
import java.io.Serializable;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF0;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import scala.Function1;
import scala.Tuple2;

/** Builds each shape of job. Whatever the shape, the last shuffle puts record {@code id} in partition id mod n. */
final class Pipelines {
    private Pipelines() {}

    static JavaPairRDD<Long, byte[]> build(SparkSession spark, Plan plan) {
        JavaRDD<Long> ids = switch (plan.shape()) {
            case PLAIN -> ids(spark, plan);
            case BARRIER -> inBarrier(ids(spark, plan));
            case UNION -> unionOfShuffles(spark, plan);
            case INDETERMINATE -> scatter(ids(spark, plan), plan);
            case MIXED -> steadyThenScattered(spark, plan);
            case RANDOM_SQL -> scatterInSql(spark, plan);
        };
        return ids.mapToPair(Tally::stamped).partitionBy(new HashPartitioner(plan.partitions()));
    }

    private static JavaRDD<Long> ids(SparkSession spark, Plan plan) {
        return JavaSparkContext.fromSparkContext(spark.sparkContext())
                .parallelize(IntStream.range(0, plan.maps()).boxed().toList(), plan.maps())
                .mapPartitions(maps -> {
                    long first = (long) maps.next() * plan.records();
                    return plan.gated(
                            Stage.MAP,
                            LongStream.range(first, first + plan.records()).iterator());
                });
    }

    private static JavaRDD<Long> unionOfShuffles(SparkSession spark, Plan plan) {
        return IntStream.range(0, plan.maps())
                .mapToObj(map -> ids(spark, plan)
                        .filter(id -> id / plan.records() == map)
                        .repartition(1))
                .reduce(JavaRDD::union)
                .orElseThrow()
                .mapPartitions(ids -> plan.gated(Stage.MIDDLE, ids));
    }

    private static JavaRDD<Long> inBarrier(JavaRDD<Long> ids) {
        return ids.wrapRDD(ids.rdd().barrier().mapPartitions(new Unchanged<>(), false, ids.classTag()));
    }

    private static JavaRDD<Long> scatter(JavaRDD<Long> ids, Plan plan) {
        RDD<Tuple2<Integer, Long>> keyed = ids.keyBy(id -> randomKey()).rdd();
        return JavaPairRDD.fromJavaRDD(new IndeterminateRdd<>(keyed).toJavaRDD())
                .partitionBy(new HashPartitioner(plan.partitions()))
                .values()
                .mapPartitions(scattered -> plan.gated(Stage.MIDDLE, scattered));
    }

    /** The determinate half is read first, and is large enough for its read to be the one that fails. */
    private static JavaRDD<Long> steadyThenScattered(SparkSession spark, Plan plan) {
        JavaRDD<Long> steady = ids(spark, plan)
                .filter(id -> id % 2 == 0)
                .mapToPair(id -> new Tuple2<>(id / 2, Tally.stamped(id)._2()))
                .partitionBy(new HashPartitioner(plan.partitions()))
                .map(half -> 2 * half._1());
        JavaRDD<Long> scattered = scatter(ids(spark, plan).filter(id -> id % 2 == 1), plan);
        return steady.zipPartitions(
                scattered, (first, second) -> Iterators.concat(plan.gated(Stage.MIDDLE, first), second));
    }

    /** Spark's own {@code rand()} would not do: it repeats itself in a rerun. */
    private static JavaRDD<Long> scatterInSql(SparkSession spark, Plan plan) {
        Column key = functions
                .udf((UDF0<Integer>) Pipelines::randomKey, DataTypes.IntegerType)
                .asNondeterministic()
                .apply();
        return spark.range(0, plan.totalRecords(), 1, plan.maps())
                .mapPartitions(gated(plan, Stage.MAP), Encoders.LONG())
                .repartition(plan.partitions(), key)
                .mapPartitions(gated(plan, Stage.MIDDLE), Encoders.LONG())
                .javaRDD();
    }

    private static MapPartitionsFunction<Long, Long> gated(Plan plan, Stage stage) {
        return ids -> plan.gated(stage, ids);
    }

    private static int randomKey() {
        return ThreadLocalRandom.current().nextInt();
    }

    /** A Java lambda would not be serializable as a Scala function. */
    private record Unchanged<T>() implements Function1<T, T>, Serializable {
        @Override
        public T apply(T value) {
            return value;
        }
    }
}
