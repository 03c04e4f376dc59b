package io.shoal.it.suite;

import org.apache.spark.ShuffleSuite;
import org.apache.spark.SparkConf;

/** Spark's suite is abstract, and reads no defaults. This one has the settings that {@code spark-submit} was given. */
public final class ShoalShuffleSuite extends ShuffleSuite {
    public ShoalShuffleSuite() {
        for (var setting : new SparkConf().getAll()) conf().set(setting._1(), setting._2());
    }
}
