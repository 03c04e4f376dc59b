package io.shoal.it.comet;

import com.fasterxml.jackson.databind.JsonNode;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A query that can be collected again, which reads the shuffles that it wrote the first time. */
public final class KeptQuery {
    private static volatile Dataset<Row> query;

    private KeptQuery() {}

    public static List<String> start(SparkSession spark, JsonNode args) {
        query = spark.sql(args.get("sql").asText());
        return collect(spark, args);
    }

    public static List<String> collect(SparkSession spark, JsonNode args) {
        return query.collectAsList().stream().map(row -> row.mkString("|")).collect(Collectors.toList());
    }

    /** Gives the process id of an executor. */
    public static int executor(SparkSession spark, JsonNode args) {
        String name = JavaSparkContext.fromSparkContext(spark.sparkContext())
                .parallelize(Arrays.asList(0), 1)
                .map(item -> ManagementFactory.getRuntimeMXBean().getName())
                .first();
        return Integer.parseInt(name.split("@")[0]);
    }
}
