package io.shoal.mapreduce.common;

import com.google.common.collect.Iterables;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.Counters;

/** Counters reach the application master with a task's end, and its successor through the job's history. */
public enum ShoalCounter {
    MAPS_IN_SHOAL,
    /** It covers each pair that a map wrote and its partition, in any order. */
    MAP_OUTPUT_CHECKSUM;

    private static final String GROUP = "Shoal";

    public void set(Reporter reporter, long value) {
        reporter.getCounter(GROUP, name()).setValue(value);
    }

    /** Unlike Hadoop's look-up, this adds no counter. */
    public long in(Counters counters) {
        boolean present = Iterables.contains(counters.getGroupNames(), GROUP);
        return present ? counters.findCounter(GROUP, name()).getValue() : 0;
    }
}
