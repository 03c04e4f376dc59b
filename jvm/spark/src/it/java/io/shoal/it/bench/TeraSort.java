package io.shoal.it.bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;

/**
 * Sorts rows of 104 bytes that do not compress, and that the map tasks generate. They are SQL rows because, with Kryo
 * and up to 200 partitions, built-in shuffle would open a serializer stream for each map and partition.
 */
public final class TeraSort {
    /** With the word for null flags, 13 words. The first is the key. */
    private static final int COLUMNS = 12;

    private record Partition(long rows, long firstKey, long lastKey, long checksum) implements Serializable {}

    private TeraSort() {}

    /** Checks the order, and gives a count and a checksum that do not depend on where sampling put the bounds. */
    public static String run(SparkSession spark, JsonNode args) {
        String[] columns = IntStream.range(0, COLUMNS)
                .mapToObj(column -> "xxhash64(id * " + COLUMNS + " + " + column + ") AS c" + column)
                .toArray(String[]::new);
        List<Partition> partitions = spark.range(
                        0, args.get("rows").asLong(), 1, args.get("maps").asInt())
                .selectExpr(columns)
                .repartitionByRange(args.get("partitions").asInt(), functions.col("c0"))
                .sortWithinPartitions("c0")
                .queryExecution()
                .toRdd()
                .toJavaRDD()
                .mapPartitions(rows -> List.of(summarize(rows)).iterator())
                .collect();

        long rows = 0;
        long checksum = 0;
        long lastKey = Long.MIN_VALUE;
        for (Partition partition : partitions) {
            if (partition.rows() > 0) {
                checkOrder(lastKey, partition.firstKey());
                lastKey = partition.lastKey();
                rows += partition.rows();
                checksum += partition.checksum();
            }
        }
        return rows + ":" + checksum;
    }

    private static Partition summarize(Iterator<InternalRow> rows) {
        long count = 0;
        long checksum = 0;
        long firstKey = 0;
        long lastKey = Long.MIN_VALUE;
        while (rows.hasNext()) {
            InternalRow row = rows.next();
            long key = row.getLong(0);
            checkOrder(lastKey, key);
            lastKey = key;
            if (count++ == 0) {
                firstKey = key;
            }
            checksum += row.hashCode();
        }
        return new Partition(count, firstKey, lastKey, checksum);
    }

    private static void checkOrder(long earlier, long later) {
        if (earlier > later) {
            throw new IllegalStateException("key " + later + " came after " + earlier);
        }
    }
}
