package io.shoal.it.faults;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.Iterator;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.zip.CRC32;
import org.apache.spark.TaskContext;
import scala.Tuple2;

/** Makes records from their ids, and sums up those of one partition in a way that ignores their order. */
final class Tally implements Serializable {
    private static final long serialVersionUID = 1;
    private static final int STAMP_BYTES = 3 * Integer.BYTES;
    private static final int LEAST_BYTES = 200;
    private static final int MOST_BYTES = 800;

    /** The task attempt that wrote a record. */
    record Writer(int map, int stageAttempt, int attempt) implements Serializable {}

    private final Set<Writer> writers = new HashSet<>();
    private long count;
    private long sum;

    /** A stamp of the current task, and then noise that depends only on the id. */
    static Tuple2<Long, byte[]> stamped(long id) {
        TaskContext task = TaskContext.get();
        ByteBuffer value = ByteBuffer.wrap(noise(id))
                .putInt(task.partitionId())
                .putInt(task.stageAttemptNumber())
                .putInt(task.attemptNumber());
        return new Tuple2<>(id, value.array());
    }

    static Tally of(Iterator<Tuple2<Long, byte[]>> records) {
        Tally tally = new Tally();
        while (records.hasNext()) {
            Tuple2<Long, byte[]> record = records.next();
            ByteBuffer stamp = ByteBuffer.wrap(record._2());
            tally.writers.add(new Writer(stamp.getInt(), stamp.getInt(), stamp.getInt()));
            tally.add(record._1(), record._2());
        }
        return tally;
    }

    /** What a partition must hold, worked out with no shuffle. */
    static Tally expected(Plan plan, int partition) {
        Tally tally = new Tally();
        for (long id = partition; id < plan.totalRecords(); id += plan.partitions()) {
            tally.add(id, noise(id));
        }
        return tally;
    }

    Set<Writer> writers() {
        return writers;
    }

    String digest() {
        return count + " records, sum " + Long.toHexString(sum);
    }

    private void add(long id, byte[] value) {
        CRC32 crc = new CRC32();
        crc.update(value, STAMP_BYTES, value.length - STAMP_BYTES);
        count++;
        sum += new SplittableRandom(id << Integer.SIZE | crc.getValue()).nextLong();
    }

    private static byte[] noise(long id) {
        SplittableRandom random = new SplittableRandom(id);
        byte[] bytes = new byte[random.nextInt(LEAST_BYTES, MOST_BYTES)];
        random.nextBytes(bytes);
        return bytes;
    }
}
