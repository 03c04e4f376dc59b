package io.shoal.flink.common;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.apache.flink.runtime.io.network.partition.ResultPartitionType;
import org.apache.flink.runtime.jobgraph.IntermediateDataSetID;
import org.apache.flink.runtime.jobgraph.IntermediateResultPartitionID;
import org.apache.flink.runtime.shuffle.PartitionDescriptor;
import org.junit.jupiter.api.Test;

class LayoutTest {
    @Test
    void aPointwiseEdgeHasPartitionsForEachProducerUnlessTheyWouldBeTooMany() {
        assertEquals(2000, pointwise(1000, 2).partitions());
        assertEquals(2000, pointwise(1000, 2000).partitions());
    }

    private static Layout pointwise(int producers, int subpartitions) {
        var result = new IntermediateDataSetID();
        var id = new IntermediateResultPartitionID(result, 0);
        var type = ResultPartitionType.BLOCKING;
        return Layout.of(
                new PartitionDescriptor(result, producers, id, type, subpartitions, 0, false, false, false), false);
    }
}
