package io.shoal.spark;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple2;

/** Checks Spark's settings, fills in those that Shoal needs, and takes the client's from them. */
final class SparkSettings {
    private static final Logger LOG = LoggerFactory.getLogger(SparkSettings.class);
    private static final String PREFIX = "spark.rss.";
    private static final String MANAGER = "spark.shuffle.manager";
    private static final String DATA_IO = "spark.shuffle.sort.io.plugin.class";
    private static final String TRACKING = "spark.dynamicAllocation.shuffleTracking.enabled";
    private static final String FULL_RETRY = "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch";

    private static final String REDACTION = "spark.redaction.regex";

    private SparkSettings() {}

    /** Runs on the driver, where Spark reads the settings that this changes only after it has made the manager. */
    static void prepare(SparkConf conf) {
        refuseFlag(conf, "spark.shuffle.useOldFetchProtocol", "it gives every attempt at a map the same id");
        refuseFlag(conf, "spark.shuffle.service.enabled", "Shoal replaces the external shuffle service");
        if (conf.getBoolean("spark.dynamicAllocation.enabled", false)) {
            refuseFlag(conf, TRACKING, "it would keep idle executors for shuffle data that they do not hold");
        }
        conf.setIfMissing(TRACKING, "false");
        // Without it, a lost map whose rerun writes other rows spoils the result in silence.
        conf.setIfMissing(FULL_RETRY, "true");
        // Spark's default hides anything with "token" in it from its UI and event log. A site's own may not.
        if (conf.contains(REDACTION))
            conf.set(REDACTION, "(?:" + conf.get(REDACTION) + ")|(?i:rss[._]auth[._]?token|RSS_TOKEN)");

        String dataIo = ShoalShuffleDataIO.class.getName();
        if (!conf.setIfMissing(DATA_IO, dataIo).get(DATA_IO).strip().equals(dataIo)) {
            throw refusal(DATA_IO + " is " + conf.get(DATA_IO) + ", which Shoal cannot use: remove it, or set it to "
                    + dataIo);
        }
    }

    /** Without the manager, Spark would release executors whose disks hold map output. */
    static void requireManager(SparkConf conf) {
        String manager = ShoalShuffleManager.class.getName();
        if (!conf.get(MANAGER, "").strip().equals(manager)) {
            throw refusal(DATA_IO + " names Shoal, but " + MANAGER + " does not: set it to " + manager);
        }
    }

    static Settings forClient(SparkConf conf, boolean isDriver) {
        Map<String, String> config = new HashMap<>();
        for (Tuple2<String, String> entry : conf.getAllWithPrefix(PREFIX)) config.put(PREFIX + entry._1(), entry._2());
        if (!conf.getBoolean("spark.shuffle.compress", true)) config.putIfAbsent(PREFIX + Keys.CODEC.name(), "none");
        Settings settings = Settings.parse(config);
        if (Stream.of(Keys.MASTER_ADDRESS, Keys.GROUP_HOSTS, Keys.MASTER_HOST).noneMatch(settings::isSet)) {
            throw refusal(
                    PREFIX + Keys.MASTER_ADDRESS.name()
                            + " is not set: set it to HOST:PORT of Shoal's master. \"shoal spark-conf\" prints every line needed");
        }
        if (isDriver && settings.isSet(Keys.WINNER_TIMEOUT)) {
            LOG.warn(
                    "{}{} has no effect: Spark starts a read only when its maps are done",
                    PREFIX,
                    Keys.WINNER_TIMEOUT.name());
        }
        return settings;
    }

    /** An executor may start after the master that the user named has died. */
    static void tellExecutors(SparkConf conf, String masterAddresses) {
        conf.set(PREFIX + Keys.GROUP_HOSTS.name(), masterAddresses);
    }

    private static void refuseFlag(SparkConf conf, String key, String why) {
        if (conf.getBoolean(key, false)) throw refusal(key + " is true, but " + why + ": set it to false");
    }

    private static ShoalException refusal(String message) {
        return new ShoalException(Code.INVALID_CONFIG, message);
    }
}
