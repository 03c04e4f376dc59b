package io.shoal.spark.common;

import java.io.Serializable;

/** One of Spark's shuffles, with what it takes to create Shoal's. */
public record Shape(int shuffleId, int maps, int partitions) implements Serializable {}
