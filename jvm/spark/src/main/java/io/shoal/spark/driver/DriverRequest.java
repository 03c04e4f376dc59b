package io.shoal.spark.driver;

import io.shoal.spark.common.Shape;
import java.io.Serializable;

/** What tasks ask the driver. Answers use only the JDK's classes, which an executor's RPC threads can always load. */
sealed interface DriverRequest extends Serializable {
    String ENDPOINT = "shoal-driver";

    /** Gives the handle of Shoal's shuffle, which is created if need be. {@code gone} is one that the master denies. */
    record Locate(Shape shape, String gone) implements DriverRequest {
        /** Spark logs a message that it cannot deliver, and a handle holds a credential. */
        @Override
        public String toString() {
            return "Locate " + shape;
        }
    }

    /** Gives the id, maps and partitions of each shuffle that the stage reads, if any map of it can rerun alone. */
    record Inputs(int stageId) implements DriverRequest {}

    /** Gives the map ids of the outputs that Spark has registered. */
    record Winners(int shuffleId) implements DriverRequest {}

    /** Has the driver give up the shuffles that nobody can read. */
    record MakeRoom() implements DriverRequest {}

    /** Has Spark forget these outputs. */
    record Unregister(int shuffleId, long[] mapIds) implements DriverRequest {}
}
