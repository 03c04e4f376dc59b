package io.shoal.spark.settings;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import org.apache.spark.package$;

/** The Spark versions that the jar serves. */
public final class SparkVersions {
    private static final String SUPPORTED = "(3\\.[2-5]|4\\.\\d+)\\..*";

    private SparkVersions() {}

    public static String current() {
        return package$.MODULE$.SPARK_VERSION();
    }

    public static void requireSupported() {
        if (current().matches(SUPPORTED)) return;
        throw new ShoalException(
                Code.UNSUPPORTED,
                "Shoal's plugin supports Spark 3.2 to 3.5 and 4.x, and this is Spark " + current() + ".");
    }
}
