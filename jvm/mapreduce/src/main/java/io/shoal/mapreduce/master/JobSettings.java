package io.shoal.mapreduce.master;

import io.shoal.client.settings.Settings;
import io.shoal.hadoop.HadoopSettings;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Checks that a job's settings suit Shoal, and names those that do nothing for it. */
final class JobSettings {
    private static final Logger LOG = LoggerFactory.getLogger(JobSettings.class);
    private static final Pattern UNUSED =
            Pattern.compile("mapreduce\\.(map\\.(sort\\.spill\\.percent|combine\\.minspills"
                    + "|output\\.compress(\\.codec)?)|task\\.index\\.cache\\.limit\\.bytes|reduce\\.shuffle\\.(parallelcopies"
                    + "|.*timeout.*|.*retry.*|maxfetchfailures|notify\\.readerror|max-.*))"
                    + "|shoal\\.(stage\\.end\\.timeout|remove\\.shuffle\\.delay|rpc\\.max\\.parallelism)");

    private JobSettings() {}

    static void check(Configuration conf, Settings settings) {
        require(conf, MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, "io.shoal.mapreduce.ShoalMapOutputCollector");
        require(conf, MRConfig.SHUFFLE_CONSUMER_PLUGIN, "io.shoal.mapreduce.ShoalShuffleConsumer");
        if (conf.getBoolean(MRConfig.SHUFFLE_SSL_ENABLED_KEY, false))
            HadoopSettings.requireTls(MRConfig.SHUFFLE_SSL_ENABLED_KEY, settings);
        Set<String> unused = HadoopSettings.chosen(conf, UNUSED);
        if (!unused.isEmpty())
            LOG.warn(
                    "These settings have no effect on a MapReduce shuffle through Shoal: {}",
                    String.join(", ", unused));
    }

    private static void require(Configuration conf, String key, String value) {
        String given = conf.getTrimmed(key);
        if (!value.equals(given)) throw HadoopSettings.refusal(key + " is " + given + ": set it to " + value);
    }
}
