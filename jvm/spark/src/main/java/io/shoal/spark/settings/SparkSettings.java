package io.shoal.spark.settings;

import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.spark.fallback.ShuffleTracking;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple2;

/** Checks Spark's settings, fills in those that Shoal needs, and takes the client's from them. */
public final class SparkSettings {
    static final String MIGRATE = "\"shoal migrate --from DIR --to DIR\" turns Celeborn's settings into Shoal's";

    private static final Logger LOG = LoggerFactory.getLogger(SparkSettings.class);
    private static final String PREFIX = "spark.rss.";
    private static final String DATA_IO = "spark.shuffle.sort.io.plugin.class";
    private static final String SHOAL_DATA_IO = "io.shoal.spark.ShoalShuffleDataIO";
    private static final String PUSH_BASED = "spark.shuffle.push.enabled";
    private static final String FULL_RETRY = "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch";
    private static final String REDACTION = "spark.redaction.regex";

    private SparkSettings() {}

    /** Runs on the driver, where Spark reads the settings that this changes only after it has made the manager. */
    public static Settings prepare(SparkConf conf) {
        Settings settings = forClient(conf);
        refuseFlag(conf, "spark.shuffle.useOldFetchProtocol", "it gives every attempt at a map the same id");
        if (!conf.setIfMissing(DATA_IO, SHOAL_DATA_IO).get(DATA_IO).trim().equals(SHOAL_DATA_IO)) {
            throw refusal(DATA_IO + " is " + conf.get(DATA_IO) + ", which Shoal cannot use: remove it, or set it to "
                    + SHOAL_DATA_IO);
        }
        // Without it, a lost map whose rerun writes other rows spoils the result in silence.
        conf.setIfMissing(FULL_RETRY, "true");
        // Spark's default hides anything with "token" in it from its UI and event log. A site's own may not.
        if (conf.contains(REDACTION))
            conf.set(REDACTION, "(?:" + conf.get(REDACTION) + ")|(?i:rss[._]auth[._]?token|RSS_TOKEN)");
        if (ShuffleTracking.isNeeded(conf)) {
            overrule(
                    conf,
                    ShuffleTracking.ENABLED,
                    true,
                    "Shoal has Spark keep just the executors that hold fall-back output");
        }
        if (settings.get(FallbackPolicy.KEY) == FallbackPolicy.ALWAYS) return settings;
        overrule(conf, PUSH_BASED, false, "Spark can push only the files of its own shuffle");
        if (settings.isSet(Keys.WINNER_TIMEOUT)) {
            LOG.warn(
                    "{}{} has no effect: Spark starts a read only when its maps are done",
                    PREFIX,
                    Keys.WINNER_TIMEOUT.name());
        }
        Compression.report(conf, settings);
        UnusedSettings.report(conf);
        return settings;
    }

    public static Settings forClient(SparkConf conf) {
        Map<String, String> config = new HashMap<>();
        for (Tuple2<String, String> entry : conf.getAllWithPrefix(PREFIX)) config.put(PREFIX + entry._1(), entry._2());
        Settings settings = Settings.parse(config, FallbackPolicy.KEY);
        Compression.fillIn(conf, settings);
        if (settings.namesMaster() || settings.get(FallbackPolicy.KEY) == FallbackPolicy.ALWAYS) return settings;
        String advice = conf.getAllWithPrefix("spark.celeborn.").length > 0
                ? MIGRATE
                : "\"shoal spark-conf\" prints every line needed";
        throw refusal(
                PREFIX + Keys.MASTER_ADDRESS.name() + " is not set: set it to HOST:PORT of Shoal's master. " + advice);
    }

    /** An executor may start after the master that the user named has died. */
    public static void tellExecutors(SparkConf conf, String masterAddresses) {
        conf.set(PREFIX + Keys.GROUP_HOSTS.name(), masterAddresses);
    }

    private static void overrule(SparkConf conf, String key, boolean value, String why) {
        if (conf.getBoolean(key, value) != value) LOG.warn("{} is {}, which has no effect: {}", key, !value, why);
        conf.set(key, String.valueOf(value));
    }

    private static void refuseFlag(SparkConf conf, String key, String why) {
        if (conf.getBoolean(key, false)) throw refusal(key + " is true, but " + why + ": set it to false");
    }

    private static ShoalException refusal(String message) {
        return new ShoalException(Code.INVALID_CONFIG, message);
    }
}
