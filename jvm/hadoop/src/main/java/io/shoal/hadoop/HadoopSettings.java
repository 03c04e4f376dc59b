package io.shoal.hadoop;

import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.settings.EngineSettings;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;

/** Takes the client's settings from a job's configuration, and its token from where Hadoop shows it to nobody. */
public final class HadoopSettings {
    private static final Text TOKEN_SECRET = new Text(EngineSettings.PREFIX + Keys.TOKEN.name());
    private static final Pattern TOKEN_KEY = Pattern.compile("(?i)(shoal|rss)[._]auth[._]?token|.*\\.RSS_TOKEN");
    private static final Pattern TOKEN_VARIABLE = Pattern.compile("(?s)(.*[,\\s])?RSS_TOKEN=.*");

    private HadoopSettings() {}

    /** Removes tokens from a configuration before Hadoop writes it to a history, and gives the error for having them. */
    public static Optional<ShoalException> removeTokens(Configuration conf) {
        Set<String> keys = new TreeSet<>();
        for (Map.Entry<String, String> entry : conf) {
            if (TOKEN_KEY.matcher(entry.getKey()).matches()
                    || TOKEN_VARIABLE.matcher(entry.getValue()).matches()) keys.add(entry.getKey());
        }
        if (keys.isEmpty()) return Optional.empty();
        // A key that was only unset would come back whenever Hadoop reloads its files.
        keys.forEach(key -> conf.set(key, "(removed)"));
        return Optional.of(refusal(String.join(" and ", keys)
                + " must not hold a token, since Hadoop shows a job's configuration to others: name a file in"
                + " shoal.auth.token.file, or add the secret key " + TOKEN_SECRET + " to the job's credentials"));
    }

    /** Takes the token out of the credentials, which tasks inherit. They have no need of it. */
    public static Settings forAppMaster(Configuration conf, Credentials credentials) {
        Map<String, String> config = select(conf);
        byte[] token = credentials.getSecretKey(TOKEN_SECRET);
        if (token != null) config.put(TOKEN_SECRET.toString(), new String(token, StandardCharsets.UTF_8));
        credentials.removeSecretKey(TOKEN_SECRET);
        return EngineSettings.parse(config.entrySet(), FallbackPolicy.KEY);
    }

    /** A task may start after the master that the user named has died, so it is told of all of them. */
    public static Settings forTask(Configuration conf, String masters) {
        Map<String, String> config = select(conf);
        config.remove(EngineSettings.PREFIX + Keys.TOKEN_FILE.name());
        config.put(EngineSettings.PREFIX + Keys.GROUP_HOSTS.name(), masters);
        return EngineSettings.parse(config.entrySet(), FallbackPolicy.KEY);
    }

    /** A job that asks Hadoop to encrypt its shuffle on the network must not get less from Shoal. */
    public static void requireTls(String key, Settings settings) {
        if (!settings.usesTls())
            throw refusal(
                    key + " is true, but Shoal would be used without TLS: set shoal.tls.ca.file or shoal.tls.enabled");
    }

    /** Names the keys that match and that are not at Hadoop's defaults. */
    public static Set<String> chosen(Configuration conf, Pattern keys) {
        Set<String> chosen = new TreeSet<>();
        for (Map.Entry<String, String> entry : conf) {
            if (!keys.matcher(entry.getKey()).matches()) continue;
            String[] sources = conf.getPropertySources(entry.getKey());
            if (sources == null || !sources[0].endsWith("-default.xml")) chosen.add(entry.getKey());
        }
        return chosen;
    }

    public static ShoalException refusal(String message) {
        return new ShoalException(Code.INVALID_CONFIG, message);
    }

    private static Map<String, String> select(Configuration conf) {
        Map<String, String> config = EngineSettings.select(conf);
        // Only a look-up expands Hadoop's variables.
        config.replaceAll((key, raw) -> conf.get(key));
        return config;
    }
}
