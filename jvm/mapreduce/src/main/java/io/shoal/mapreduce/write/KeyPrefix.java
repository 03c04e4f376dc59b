package io.shoal.mapreduce.write;

import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableUtils;

/** The start of a serialized key as an unsigned number. Keys whose numbers differ are in the order of their numbers. */
enum KeyPrefix {
    TEXT,
    BYTES,
    INT,
    LONG,
    /** The comparator is the job's own, so only it can tell. */
    NONE;

    /** A subclass may order keys in another way. */
    static KeyPrefix of(RawComparator<?> comparator) {
        Class<?> type = comparator.getClass();
        if (type == Text.Comparator.class) return TEXT;
        if (type == BytesWritable.Comparator.class) return BYTES;
        if (type == IntWritable.Comparator.class) return INT;
        return type == LongWritable.Comparator.class ? LONG : NONE;
    }

    /** The key is at the start of the array. */
    long read(byte[] key, int length) {
        return switch (this) {
            case TEXT -> leading(key, WritableUtils.decodeVIntSize(key[0]), length);
            case BYTES -> leading(key, Integer.BYTES, length);
            case INT -> leading(key, 0, Integer.BYTES) ^ Long.MIN_VALUE;
            case LONG -> leading(key, 0, Long.BYTES) ^ Long.MIN_VALUE;
            case NONE -> 0;
        };
    }

    private static long leading(byte[] bytes, int from, int to) {
        long prefix = 0;
        for (int at = from; at < from + Long.BYTES; at++) prefix = prefix << 8 | (at < to ? bytes[at] & 0xFF : 0);
        return prefix;
    }
}
