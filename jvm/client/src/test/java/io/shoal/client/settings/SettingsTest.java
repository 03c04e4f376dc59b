package io.shoal.client.settings;

import static io.shoal.client.Vectors.SETTINGS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.google.common.base.Joiner;
import io.shoal.client.ShoalException;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class SettingsTest {
    private static Map<String, String> values(Settings settings) {
        return Keys.all().stream()
                .filter(key -> !key.name().matches(".*(master|auth|tls|host|worker)\\..*"))
                .collect(Collectors.toMap(
                        Key::name,
                        key -> settings.get(key) instanceof Duration time
                                ? String.valueOf(time.toMillis())
                                : settings.get(key).toString().toLowerCase(Locale.ROOT)));
    }

    private static String refusal(Map<String, String> config) {
        return assertThrows(ShoalException.class, () -> Settings.parse(config), config::toString)
                .getMessage();
    }

    @Test
    void keysAndDefaultsAreTheSdks() {
        Map<String, String> defaults = SETTINGS.get("defaults")
                .propertyStream()
                .collect(Collectors.toMap(
                        Map.Entry::getKey, entry -> entry.getValue().asText()));
        assertEquals(defaults, values(Settings.parse(Map.of())));
    }

    @Test
    void valuesAreTakenAsPeopleTypeThem() {
        for (JsonNode row : SETTINGS.get("accepted")) {
            String key = row.get(0).asText();
            Settings settings =
                    Settings.parse(Map.of("spark.rss." + key, row.get(1).asText()));
            assertEquals(row.get(2).asText(), values(settings).get(key), row::toString);
        }
        for (JsonNode row : SETTINGS.get("addresses")) {
            Settings settings =
                    Settings.parse(Map.of("rss.master.address", row.get(0).asText()));
            assertEquals(row.get(1).asText(), Joiner.on(',').join(settings.masters()));
        }
    }

    @Test
    void aBadValueIsRefusedByItsKey() {
        for (JsonNode row : SETTINGS.get("refused")) {
            String name = "spark.rss." + row.get(0).asText();
            assertTrue(refusal(Map.of(name, row.get(1).asText())).contains(name), row::toString);
        }
    }

    @Test
    void settingsThatDisagreeAreRefused() {
        assertEquals(
                "rss.rpc.timeout and spark.rss.RPC.timeout are one setting, and disagree: remove one",
                refusal(Map.of("rss.rpc.timeout", "1s", "spark.rss.RPC.timeout", "2s")));
        assertEquals(
                "rss.push.data.minCopies (2) cannot be met with rss.push.data.replicate (false)",
                refusal(Map.of("rss.push.data.minCopies", "2", "rss.push.data.replicate", "false")));
    }

    @Test
    void theMasterMayBeGivenAsHostAndPort() {
        Settings settings = Settings.parse(Map.of("rss.master.host", "::1", "rss.master.port", "5"));
        assertEquals("[[::1]:5]", settings.masters().toString());
    }
}
