package io.shoal.client.settings;

import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** The client's settings among an engine's own: {@code rss.X} is {@code shoal.X}, and the address is {@code shoal.master}. */
public final class EngineSettings {
    public static final String PREFIX = "shoal.";
    public static final String MASTER = PREFIX + "master";

    private static final Pattern CLIENT_KEY = Pattern.compile("(?<![\\w./-])rss\\.(?=(" + clientKeys() + ")\\b)");

    private EngineSettings() {}

    /** Gives the entries that are Shoal's, which is what an engine must pass on to its other processes. */
    public static Map<String, String> select(Iterable<Map.Entry<String, String>> config) {
        Map<String, String> selected = new TreeMap<>();
        for (Map.Entry<String, String> entry : config) {
            if (entry.getKey().startsWith(PREFIX)) selected.put(entry.getKey(), entry.getValue());
        }
        return selected;
    }

    /** Takes all of an engine's configuration. It must name a master, unless its fall-back policy is always. */
    public static Settings parse(Iterable<Map.Entry<String, String>> config, Key<?>... engineKeys) {
        Settings settings = Settings.parse(PREFIX, select(config), engineKeys);
        if (settings.namesMaster() || settings.get(FallbackPolicy.KEY) == FallbackPolicy.ALWAYS) return settings;
        throw new ShoalException(Code.INVALID_CONFIG, MASTER + " is not set: set it to HOST:PORT of Shoal's master");
    }

    /** Spells the client's keys in a message as the engine's user must type them. The daemons' keys stay. */
    public static String respell(String message) {
        return CLIENT_KEY.matcher(message).replaceAll(PREFIX).replace(PREFIX + Keys.MASTER_ADDRESS.name(), MASTER);
    }

    private static String clientKeys() {
        return String.join(
                "|", Keys.all().stream().map(key -> Pattern.quote(key.name())).toArray(String[]::new));
    }
}
