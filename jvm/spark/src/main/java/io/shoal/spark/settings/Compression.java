package io.shoal.spark.settings;

import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import java.util.Locale;
import java.util.Optional;
import org.apache.spark.SparkConf;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns Spark's settings for compression into the client's. */
final class Compression {
    private static final Logger LOG = LoggerFactory.getLogger(Compression.class);
    private static final String CODEC = "spark.io.compression.codec";
    private static final String COMPRESS = "spark.shuffle.compress";
    private static final String LEVEL = "spark.io.compression.zstd.level";
    /** The library takes any higher level for this one. */
    private static final int MAX_LEVEL = 22;

    private Compression() {}

    /** A key of the client's own comes first. */
    static void fillIn(SparkConf conf, Settings settings) {
        settings.setIfMissing(Keys.CODEC, CODEC, codecOf(conf).orElse("lz4"));
        if (conf.contains(LEVEL))
            settings.setIfMissing(Keys.ZSTD_LEVEL, LEVEL, String.valueOf(Math.min(conf.getInt(LEVEL, 1), MAX_LEVEL)));
    }

    static void report(SparkConf conf, Settings settings) {
        String used = settings.get(Keys.CODEC).name().toLowerCase(Locale.ROOT);
        if (codecOf(conf).filter(used::equals).isPresent()) return;
        String key = conf.getBoolean(COMPRESS, true) ? CODEC : COMPRESS;
        if (!conf.contains(key)) return;
        LOG.warn(
                "{} is {}, which has no effect on a shuffle through Shoal. Its codec is {}, and spark.rss.{} may choose lz4, zstd or none",
                key,
                conf.get(key),
                used,
                Keys.CODEC.name());
    }

    /** Gives nothing for a codec that Shoal does not have. Spark takes a short name or a class. */
    private static Optional<String> codecOf(SparkConf conf) {
        if (!conf.getBoolean(COMPRESS, true)) return Optional.of("none");
        String name = conf.get(CODEC, "lz4")
                .toLowerCase(Locale.ROOT)
                .replaceFirst("^org\\.apache\\.spark\\.io\\.(.*)compressioncodec$", "$1");
        return Optional.of(name).filter(known -> known.matches("lz4|zstd"));
    }
}
