package io.shoal.it.rdd;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** A shuffle in which every second pair has one key. */
public final class HotKey {
    public record Outcome(String application, int partition, long pairs) {}

    /** Spark removes a shuffle whose RDD has been collected as garbage. */
    private static JavaPairRDD<String, Integer> kept;

    private HotKey() {}

    public static Outcome shuffle(SparkSession spark, JsonNode args) {
        JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
        String hot = args.get("key").asText();
        int pairs = args.get("pairsPerMap").asInt();
        List<Integer> maps =
                IntStream.range(0, args.get("maps").asInt()).boxed().collect(Collectors.toList());
        HashPartitioner partitioner = new HashPartitioner(args.get("partitions").asInt());
        kept = context.parallelize(maps, maps.size())
                .flatMapToPair(map -> IntStream.range(0, pairs)
                        .mapToObj(index -> new Tuple2<>(index % 2 == 0 ? hot : "customer " + index, map))
                        .iterator())
                .partitionBy(partitioner);
        int partition = partitioner.getPartition(hot);
        long found = kept.keys()
                .filter(key -> partitioner.getPartition(key) == partition)
                .count();
        return new Outcome(context.sc().applicationId(), partition, found);
    }
}
