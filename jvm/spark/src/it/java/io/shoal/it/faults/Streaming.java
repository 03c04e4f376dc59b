package io.shoal.it.faults;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.streaming.StreamingQuery;

/** A stream of consecutive numbers, shuffled once in each micro-batch, that moves only when the test says so. */
public final class Streaming {
    private static final long POLL_MS = 50;
    private static final Semaphore ALLOWED = new Semaphore(0);
    private static final BlockingQueue<List<Long>> FINISHED = new LinkedBlockingQueue<>();

    private static volatile StreamingQuery query;

    private Streaming() {}

    public static void start(SparkSession spark, JsonNode args) throws TimeoutException {
        spark.sparkContext().hadoopConfiguration().set("fs.plain.impl", PlainFileSystem.class.getName());
        query = spark.readStream()
                .format("rate-micro-batch")
                .option("rowsPerBatch", args.get("rows").asInt())
                .option("numPartitions", 2)
                .load()
                .select("value")
                .repartition(2, functions.col("value"))
                .as(Encoders.LONG())
                .writeStream()
                .option(
                        "checkpointLocation",
                        "plain://" + args.get("checkpoints").asText())
                .foreachBatch((VoidFunction2<Dataset<Long>, Long>) (batch, id) -> {
                    ALLOWED.acquire();
                    FINISHED.add(batch.collectAsList().stream().sorted().toList());
                })
                .start();
    }

    /** Runs some more micro-batches, and gives the numbers of each once the query is at rest again. */
    public static List<List<Long>> advance(SparkSession spark, JsonNode args) throws InterruptedException {
        int count = args.get("batches").asInt();
        ALLOWED.release(count);
        List<List<Long>> batches = new ArrayList<>();
        while (batches.size() < count || !ALLOWED.hasQueuedThreads()) {
            List<Long> batch = FINISHED.poll(POLL_MS, TimeUnit.MILLISECONDS);
            if (batch != null) {
                batches.add(batch);
            } else if (query.exception().isDefined()) {
                throw new IllegalStateException(
                        "the query failed", query.exception().get());
            }
        }
        return batches;
    }
}
