package io.shoal.it.support;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.sql.SparkSession;
import scala.util.Properties;

/** What the driver knows about itself. */
public final class Facts {
    private Facts() {}

    public static String[] versions(SparkSession spark, JsonNode args) {
        return new String[] {
            spark.version(), Properties.versionNumberString(), System.getProperty("java.specification.version")
        };
    }

    public static String applicationId(SparkSession spark, JsonNode args) {
        return spark.sparkContext().applicationId();
    }

    /** Gives those of the plugin's counters that are not zero, as a metrics sink would get them. */
    public static Map<String, Long> counters(SparkSession spark, JsonNode args) {
        Map<String, Long> counts = new TreeMap<>();
        var sources = spark.sparkContext().env().metricsSystem().getSourcesByName("shoal");
        for (var each = sources.iterator(); each.hasNext(); ) {
            each.next().metricRegistry().getCounters().forEach((name, counter) -> {
                if (counter.getCount() > 0) counts.put(name, counter.getCount());
            });
        }
        return counts;
    }
}
