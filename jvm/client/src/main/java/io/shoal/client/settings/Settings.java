package io.shoal.client.settings;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import com.google.common.net.HostAndPort;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Limits;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.commons.text.similarity.LevenshteinDistance;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Checked values for every key. */
public final class Settings {
    private static final Logger LOG = LoggerFactory.getLogger(Settings.class);

    private final String prefix;
    private final Map<String, Key<?>> known;

    private final Map<Key<?>, Object> values = new HashMap<>();
    private final Map<Key<?>, String> typedNames = new HashMap<>();

    private Settings(String prefix, Key<?>[] engineKeys) {
        this.prefix = prefix;
        known = Maps.uniqueIndex(Iterables.concat(Keys.all(), Arrays.asList(engineKeys)), key -> fold(key.name()));
    }

    public static Settings parse(Map<String, String> config, Key<?>... engineKeys) {
        return parse("rss.", config, engineKeys);
    }

    /** Messages put {@code prefix} before the keys that they suggest. */
    static Settings parse(String prefix, Map<String, String> config, Key<?>[] engineKeys) {
        var settings = new Settings(prefix, engineKeys);
        Limits.required("config", config)
                .forEach((name, text) ->
                        Limits.required("the value of " + Limits.required("a key of config", name), text));
        new TreeMap<>(config).forEach(settings::take);
        settings.crossCheck();
        return settings;
    }

    @SuppressWarnings("unchecked") // Each value was parsed by its own key.
    public <T> T get(Key<T> key) {
        return (T) values.getOrDefault(key, key.defaultValue());
    }

    public boolean isSet(Key<?> key) {
        return values.containsKey(key);
    }

    /** Takes a value from one of an engine's own settings, which an error then names. No client may be using these yet. */
    public void setIfMissing(Key<?> key, String engineKey, String text) {
        values.computeIfAbsent(key, absent -> key.parse(engineKey, text));
    }

    public boolean usesTls() {
        return isSet(Keys.TLS) ? get(Keys.TLS) : isSet(Keys.TLS_CA) || isSet(Keys.TLS_CERT);
    }

    public boolean namesMaster() {
        return Stream.of(Keys.MASTER_ADDRESS, Keys.GROUP_HOSTS, Keys.MASTER_HOST)
                .anyMatch(this::isSet);
    }

    public List<HostAndPort> masters() {
        List<HostAndPort> listed = Stream.of(Keys.MASTER_ADDRESS, Keys.GROUP_HOSTS)
                .filter(this::isSet)
                .flatMap(key -> get(key).stream())
                .collect(toImmutableList());
        return (listed.isEmpty() ? ImmutableList.of(HostAndPort.fromHost(get(Keys.MASTER_HOST))) : listed)
                .stream()
                        .map(one -> one.withDefaultPort(get(Keys.MASTER_PORT)))
                        .distinct()
                        .collect(toImmutableList());
    }

    private void take(String name, String text) {
        Key<?> key = known.get(fold(name));
        // Files that daemons share say so too. The client follows a leader in any case.
        if (fold(name).equals("haenable")) return;
        // To run without it might leave open what was meant to be closed.
        if (key == null && fold(name).matches("(auth|tls|ssl).*")) {
            throw refusal(name + " is no setting of Shoal's client; the nearest is " + nearest(name));
        }
        if (key == null) {
            LOG.warn("{} is no setting of Shoal's client, and has no effect; the nearest is {}", name, nearest(name));
            return;
        }
        Object value = key.parse(name, text);
        Object earlier = values.put(key, value);
        if (earlier != null && !earlier.equals(value)) {
            throw refusal(typedNames.get(key) + " and " + name + " are one setting, and disagree: remove one");
        }
        typedNames.put(key, name);
    }

    private void crossCheck() {
        if (isSet(Keys.TLS_CERT) != isSet(Keys.TLS_KEY)) {
            throw refusal(prefix + "tls.cert.file and " + prefix + "tls.key.file must be set together");
        }
        if (isSet(Keys.TLS_SERVER_NAME) && !usesTls()) {
            throw refusal(cite(Keys.TLS_SERVER_NAME) + " needs " + prefix + "tls.enabled true");
        }
        if (get(Keys.PUSH_MEMORY) < 8 * get(Keys.BATCH_BYTES)) {
            throw refusal(cite(Keys.PUSH_MEMORY) + " must be at least 8 times " + cite(Keys.BATCH_BYTES));
        }
        if (get(Keys.MIN_COPIES) == 2 && !get(Keys.REPLICATE)) {
            throw refusal(cite(Keys.MIN_COPIES) + " cannot be met with " + cite(Keys.REPLICATE));
        }
    }

    private String cite(Key<?> key) {
        return typedNames.getOrDefault(key, prefix + key.name()) + " (" + get(key) + ")";
    }

    private static ShoalException refusal(String message) {
        return new ShoalException(Code.INVALID_CONFIG, message);
    }

    /** One spelling for {@code rss.a.bEnabled}, {@code spark.rss.a.benable} and {@code shoal.a.bEnabled}. */
    private static String fold(String name) {
        return name.toLowerCase(Locale.ROOT)
                .replaceFirst("^shoal\\.master$", Keys.MASTER_ADDRESS.name())
                .replaceFirst("^((spark\\.)?rss[._]|shoal\\.)", "")
                .replaceAll("[._]", "")
                .replaceFirst("enabled$", "enable");
    }

    private String nearest(String name) {
        Comparator<Key<?>> byDistance = Comparator.comparing(
                key -> LevenshteinDistance.getDefaultInstance().apply(fold(name), fold(key.name())));
        return prefix + Collections.min(known.values(), byDistance).name();
    }
}
