package io.shoal.spark.common;

/** What one task reads. Each span leaves out its end, and {@code toMap} may be past the last map. */
public record Slice(int fromMap, int toMap, int fromPartition, int toPartition) {}
