package io.shoal.it.faults;

import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;
import scala.Enumeration;
import scala.collection.Iterator;

/** Its parent's records, declared to differ from run to run. */
final class IndeterminateRdd<T> extends RDD<T> {
    private static final long serialVersionUID = 1;

    private final RDD<T> source;

    IndeterminateRdd(RDD<T> source) {
        super(source, source.elementClassTag());
        this.source = source;
    }

    @Override
    public Iterator<T> compute(Partition split, TaskContext context) {
        return source.iterator(split, context);
    }

    @Override
    public Partition[] getPartitions() {
        return source.partitions();
    }

    @Override
    public Enumeration.Value getOutputDeterministicLevel() {
        return DeterministicLevel.INDETERMINATE();
    }
}
