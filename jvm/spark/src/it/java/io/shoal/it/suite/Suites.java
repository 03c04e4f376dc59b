package io.shoal.it.suite;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import org.apache.spark.sql.SparkSession;
import org.scalatest.Reporter;
import org.scalatest.events.Event;
import org.scalatest.events.RunAborted;
import org.scalatest.events.SuiteAborted;
import org.scalatest.events.TestFailed;
import org.scalatest.events.TestSucceeded;
import org.scalatest.tools.Runner;

/** Runs Spark's own test suites, which start their own applications. */
public final class Suites {
    private static final Map<String, String> OUTCOMES = new ConcurrentSkipListMap<>();

    private Suites() {}

    /** Gives "passed", or what went wrong, for each case. Stack traces go to the driver's log. */
    public static Map<String, String> run(SparkSession unused, JsonNode args) {
        System.setProperty("spark.test.home", System.getenv("SPARK_HOME"));
        OUTCOMES.clear();
        Runner.run(new String[] {
            "-eWF", "-C", Outcomes.class.getName(), "-s", args.get("suite").asText()
        });
        return OUTCOMES;
    }

    /** ScalaTest makes one by name. */
    public static final class Outcomes implements Reporter {
        @Override
        public void apply(Event event) {
            if (event instanceof TestSucceeded passed) OUTCOMES.put(passed.testName(), "passed");
            else if (event instanceof TestFailed failed) OUTCOMES.put(failed.testName(), failed.message());
            else if (event instanceof SuiteAborted || event instanceof RunAborted) OUTCOMES.put("", event.toString());
        }
    }
}
