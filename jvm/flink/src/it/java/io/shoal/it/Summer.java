package io.shoal.it;

import java.util.Arrays;
import java.util.Map;
import java.util.TreeSet;
import java.util.zip.CRC32;
import org.apache.flink.api.common.accumulators.ListAccumulator;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Sums up one consumer's input, as JSON in an accumulator. The checksum leaves out the order and the attempts. */
final class Summer extends AbstractStreamOperator<Void>
        implements OneInputStreamOperator<Tuple3<Integer, Long, byte[]>, Void>, BoundedOneInput {
    private final Plan plan;
    private final long[] lastStamps;
    private final TreeSet<String> producers = new TreeSet<>();
    private transient CRC32 crc;
    private long records;
    private long checksum;
    private boolean inOrder = true;
    private long watermark;

    Summer(Plan plan) {
        this.plan = plan;
        lastStamps = new long[plan.maps()];
        Arrays.fill(lastStamps, -1);
    }

    @Override
    public void open() throws Exception {
        crc = new CRC32();
        plan.pass("reduce", getRuntimeContext().getTaskInfo());
    }

    @Override
    public void processElement(StreamRecord<Tuple3<Integer, Long, byte[]>> element) throws Exception {
        if (records++ == 0) plan.pass("reading", getRuntimeContext().getTaskInfo());
        long stamp = element.getValue().f1;
        int map = (int) (stamp >>> Producer.MAP_SHIFT);
        if (stamp >>> Producer.ATTEMPT_SHIFT != lastStamps[map] >>> Producer.ATTEMPT_SHIFT)
            producers.add(map + "-" + (stamp >>> Producer.ATTEMPT_SHIFT & 0xff));
        inOrder &= stamp > lastStamps[map];
        lastStamps[map] = stamp;
        crc.reset();
        crc.update(element.getValue().f2);
        checksum += (crc.getValue() + element.getValue().f0 + map) * (2 * (stamp & Producer.NUMBER_MASK) + 1);
    }

    @Override
    public void processWatermark(Watermark mark) {
        watermark = mark.getTimestamp();
    }

    @Override
    public void endInput() throws Exception {
        Map<String, Object> sum = Map.of(
                "records",
                records,
                "checksum",
                Long.toString(checksum),
                "inOrder",
                inOrder,
                "producers",
                producers,
                "hasLastWatermark",
                watermark == Long.MAX_VALUE);
        var result = new ListAccumulator<String>();
        result.add(new ObjectMapper().writeValueAsString(sum));
        getRuntimeContext()
                .addAccumulator(
                        Integer.toString(getRuntimeContext().getTaskInfo().getIndexOfThisSubtask()), result);
    }
}
