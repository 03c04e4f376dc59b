package io.shoal.it;

import java.nio.ByteBuffer;
import java.util.SplittableRandom;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Writes records of a key, a stamp and a payload. The stamp names the producer, its attempt and the record's number. */
final class Producer extends AbstractStreamOperator<Tuple3<Integer, Long, byte[]>>
        implements OneInputStreamOperator<Long, Tuple3<Integer, Long, byte[]>>, BoundedOneInput {
    static final int MAP_SHIFT = 48;
    static final int ATTEMPT_SHIFT = 40;
    static final long NUMBER_MASK = (1L << ATTEMPT_SHIFT) - 1;
    /** With 4 random bits in each byte of its first half, a payload shrinks somewhat under any codec. */
    private static final long RANDOM_BITS = 0x0f0f0f0f0f0f0f0fL;

    private static final int WATERMARK_EVERY = 1 << 14;

    private final Plan plan;

    Producer(Plan plan) {
        this.plan = plan;
    }

    @Override
    public void processElement(StreamRecord<Long> ignored) {}

    /** The source's last watermark must not come before the records. */
    @Override
    public void processWatermark(Watermark ignored) {}

    @Override
    public void endInput() throws Exception {
        TaskInfo task = getRuntimeContext().getTaskInfo();
        long map = task.getIndexOfThisSubtask();
        long attempt = task.getAttemptNumber();
        var random = new SplittableRandom(plan.changes() ? map << 8 | attempt : map);
        ByteBuffer payload = ByteBuffer.allocate(plan.recordBytes());
        var record = new StreamRecord<>(Tuple3.of(0, 0L, payload.array()));
        plan.pass("map", task);
        for (long number = 0; number < plan.records(); number++) {
            if (number == plan.records() / 2) plan.pass("writing", task);
            if (number % WATERMARK_EVERY == 0) output.emitWatermark(new Watermark(number));
            for (int at = 0; at + Long.BYTES <= payload.capacity() / 2; at += Long.BYTES)
                payload.putLong(at, random.nextLong() & RANDOM_BITS);
            record.getValue().f0 = random.nextInt(plan.keys());
            record.getValue().f1 = map << MAP_SHIFT | attempt << ATTEMPT_SHIFT | number;
            output.collect(record);
        }
        output.emitWatermark(Watermark.MAX_WATERMARK);
        plan.pass("written", task);
    }
}
