package io.shoal.spark;

import java.io.Serializable;

/** One of Spark's shuffles, with what it takes to create Shoal's. */
record Shape(int shuffleId, int maps, int partitions) implements Serializable {}
