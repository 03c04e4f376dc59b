package io.shoal.spark.driver;

import java.io.Serializable;

/**
 * What a task has the driver do. It must not block, but may give a {@code CompletableFuture} of its answer. Answers use
 * only the JDK's classes, which an executor's RPC threads can always load.
 */
interface DriverCall extends Serializable {
    String ENDPOINT = "shoal-driver";

    Object on(DriverService driver);

    /** A call that has no answer. */
    interface Order extends DriverCall {
        void run(DriverService driver);

        @Override
        default Object on(DriverService driver) {
            run(driver);
            return true;
        }
    }
}
