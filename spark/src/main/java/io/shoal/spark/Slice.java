package io.shoal.spark;

/** What one task reads. Each span leaves out its end, and {@code toMap} may be past the last map. */
record Slice(int fromMap, int toMap, int fromPartition, int toPartition) {}
