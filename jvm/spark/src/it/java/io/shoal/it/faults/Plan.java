package io.shoal.it.faults;

import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.TaskContext;

/**
 * A job, as {@code test/spark/faults/job.ts} describes it.
 *
 * @param records how many each map writes
 */
record Plan(String name, Shape shape, int maps, int records, int partitions, List<Gate> gates) implements Serializable {
    enum Shape {
        PLAIN,
        BARRIER,
        /** A shuffle for each map, all read by one stage, and none of its tasks reads two. */
        UNION,
        /** A first shuffle by random keys, which tells Spark that it is indeterminate. */
        INDETERMINATE,
        /** One stage reads half of the records through a determinate shuffle, and then half through such a one. */
        MIXED,
        /** A first shuffle by random keys in SQL, which only a row checksum can give away. */
        RANDOM_SQL
    }

    /** A middle stage lies between the two shuffles of a job that has two. */
    enum Stage {
        MAP,
        MIDDLE,
        REDUCE
    }

    long totalRecords() {
        return (long) maps * records;
    }

    /** The current task's records, with a stop at each of its gates. */
    <T> Iterator<T> gated(Stage stage, Iterator<T> input) {
        TaskContext task = TaskContext.get();
        Iterator<T> output = input;
        for (Gate gate : gates) {
            if (gate.stage() == stage && gate.from() <= task.partitionId() && task.partitionId() < gate.to()) {
                output = gate.guard(output, task);
            }
        }
        return output;
    }
}
