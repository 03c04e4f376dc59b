package io.shoal.it.suite;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.spark.ShuffleSuite;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;
import org.scalatest.Reporter;
import org.scalatest.events.Event;
import org.scalatest.events.RunAborted;
import org.scalatest.events.SuiteAborted;
import org.scalatest.events.TestFailed;
import org.scalatest.events.TestSucceeded;
import org.scalatest.tools.Runner;

/** Spark's own suite, with the settings that {@code spark-submit} was given. Each case starts its own application. */
public final class ShoalShuffleSuite extends ShuffleSuite {
    private static final List<String> OUTCOMES = new CopyOnWriteArrayList<>();

    public ShoalShuffleSuite() {
        SparkConf submitted = new SparkConf();
        for (var setting : submitted.getAll()) {
            conf().set(setting._1(), setting._2());
        }
    }

    public static List<String> cases(SparkSession unused, JsonNode args) {
        List<String> names = new ArrayList<>();
        new ShoalShuffleSuite().testNames().foreach(names::add);
        return names;
    }

    /** Gives "passed", or what went wrong. Stack traces go to the driver's log. */
    public static String runCase(SparkSession unused, JsonNode args) {
        System.setProperty("spark.test.home", System.getenv("SPARK_HOME"));
        OUTCOMES.clear();
        String suite = ShoalShuffleSuite.class.getName();
        Runner.run(new String[] {
            "-eWF",
            "-C",
            Outcomes.class.getName(),
            "-s",
            suite,
            "-t",
            args.get("name").asText()
        });
        return String.join("; ", OUTCOMES);
    }

    /** ScalaTest makes one by name. */
    public static final class Outcomes implements Reporter {
        @Override
        public void apply(Event event) {
            if (event instanceof TestSucceeded) {
                OUTCOMES.add("passed");
            } else if (event instanceof TestFailed failed) {
                OUTCOMES.add("failed: " + failed.message());
            } else if (event instanceof SuiteAborted || event instanceof RunAborted) {
                OUTCOMES.add(event.toString());
            }
        }
    }
}
