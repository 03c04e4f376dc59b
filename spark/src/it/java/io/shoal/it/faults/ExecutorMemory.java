package io.shoal.it.faults;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.Serializable;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** What the application's only executor retains. */
public record ExecutorMemory(long pid, long heapBytes, long directBytes) implements Serializable {
    /** Collects garbage in the executor alone. A collection in the driver would release shuffles. */
    public static ExecutorMemory measure(SparkSession spark, JsonNode args) {
        return JavaSparkContext.fromSparkContext(spark.sparkContext())
                .parallelize(List.of(0), 1)
                .map(ignored -> ofThisProcess())
                .first();
    }

    private static ExecutorMemory ofThisProcess() {
        System.gc();
        long heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
        long direct = ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
                .mapToLong(BufferPoolMXBean::getMemoryUsed)
                .sum();
        return new ExecutorMemory(ProcessHandle.current().pid(), heap, direct);
    }
}
