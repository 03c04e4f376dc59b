package io.shoal.spark.settings;

import static com.google.common.collect.ImmutableSortedSet.toImmutableSortedSet;

import java.util.Arrays;
import java.util.Comparator;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple2;

/** Names, in the driver's log, the settings of a job that do nothing for a shuffle through Shoal. */
final class UnusedSettings {
    private static final Logger LOG = LoggerFactory.getLogger(UnusedSettings.class);
    private static final Pattern ABOUT_SHUFFLES =
            Pattern.compile("spark\\.(shuffle\\..*|reducer\\..*|io\\.compression\\..*|file\\.transferTo"
                    + "|(network\\.)?maxRemoteBlockSizeFetchToMem|sql\\.adaptive\\.fetchShuffleBlocksInBatch"
                    + "|storage\\.decommission\\.shuffleBlocks\\..*)");
    /** The plugin reads these, or they steer the scheduler, the record of map outputs, or sorting and combining. */
    private static final Pattern HONOURED = Pattern.compile(
            "spark\\.shuffle\\.(manager|compress|useOldFetchProtocol|sort\\.io\\.plugin\\.class|reduceLocality\\..*"
                    + "|spill\\..*|mapOutput\\..*|mapStatus\\..*|accurateBlock.*|maxAccurate.*|minNumPartitionsToHighlyCompress)"
                    + "|spark\\.io\\.compression\\.(codec|zstd\\.level)");

    private UnusedSettings() {}

    static void report(SparkConf conf) {
        Set<String> builtInOnly = keys(
                conf,
                key -> ABOUT_SHUFFLES.matcher(key).matches()
                        && !HONOURED.matcher(key).matches()
                        && !isTurnedOff(conf, key));
        if (!builtInOnly.isEmpty()) {
            LOG.warn(
                    "These settings have no effect on a shuffle through Shoal, only on one that falls back: {}",
                    String.join(", ", builtInOnly));
        }
        Set<String> celeborn = keys(conf, key -> key.startsWith("spark.celeborn."));
        if (!celeborn.isEmpty())
            LOG.warn("These settings have no effect: {}. {}", String.join(", ", celeborn), SparkSettings.MIGRATE);
    }

    /** To do without these is to do what they say. */
    private static boolean isTurnedOff(SparkConf conf, String key) {
        return key.matches("spark\\.shuffle\\.(service|push)\\.enabled") && !conf.getBoolean(key, false);
    }

    private static Set<String> keys(SparkConf conf, Predicate<String> wanted) {
        return Arrays.stream(conf.getAll())
                .map(Tuple2::_1)
                .filter(wanted)
                .collect(toImmutableSortedSet(Comparator.naturalOrder()));
    }
}
