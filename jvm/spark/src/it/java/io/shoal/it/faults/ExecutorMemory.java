package io.shoal.it.faults;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.Serializable;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;
import javax.management.JMException;
import javax.management.ObjectName;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/**
 * What the application's only executor retains.
 *
 * @param shoalBytes the part of the heap that objects of Shoal's own classes take
 */
public record ExecutorMemory(long pid, long heapBytes, long shoalBytes, long directBytes) implements Serializable {
    private static final int BYTES_COLUMN = 2;
    private static final int CLASS_COLUMN = 3;

    /** Collects garbage in the executor alone. A collection in the driver would release shuffles. */
    public static ExecutorMemory measure(SparkSession spark, JsonNode args) {
        return JavaSparkContext.fromSparkContext(spark.sparkContext())
                .parallelize(List.of(0), 1)
                .map(ignored -> ofThisProcess())
                .first();
    }

    private static ExecutorMemory ofThisProcess() throws JMException {
        List<String[]> classes = liveClasses();
        long direct = ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
                .mapToLong(BufferPoolMXBean::getMemoryUsed)
                .sum();
        long pid = ProcessHandle.current().pid();
        return new ExecutorMemory(pid, bytesOf(classes, ""), bytesOf(classes, "io.shoal."), direct);
    }

    /** The rows of {@code jcmd GC.class_histogram}, which collects garbage first. */
    private static List<String[]> liveClasses() throws JMException {
        Object histogram = ManagementFactory.getPlatformMBeanServer()
                .invoke(
                        new ObjectName("com.sun.management:type=DiagnosticCommand"),
                        "gcClassHistogram",
                        new Object[] {new String[0]},
                        new String[] {String[].class.getName()});
        return histogram
                .toString()
                .lines()
                .map(line -> line.trim().split(" +"))
                .filter(row -> row[0].endsWith(":"))
                .toList();
    }

    private static long bytesOf(List<String[]> classes, String prefix) {
        return classes.stream()
                .filter(row -> row[CLASS_COLUMN].startsWith(prefix))
                .mapToLong(row -> Long.parseLong(row[BYTES_COLUMN]))
                .sum();
    }
}
