package io.shoal.client.settings;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalException;
import java.util.Map;
import org.junit.jupiter.api.Test;

class EngineSettingsTest {
    @Test
    void takesOnlyShoalsKeys() {
        Settings settings = parse(Map.of("shoal.master", "a:1,b", "shoal.push.data.replicate", "false", "tls.x", "y"));
        assertEquals("[a:1, b:9097]", settings.masters().toString());
        assertFalse(settings.get(Keys.REPLICATE));
    }

    @Test
    void needsAMasterUnlessItIsNeverCalled() {
        assertEquals("shoal.master is not set: set it to HOST:PORT of Shoal's master", refusal(Map.of()));
        assertFalse(parse(Map.of("shoal.fallback.policy", "always")).namesMaster());
    }

    @Test
    void suggestsKeysAsTheUserMustTypeThem() {
        assertEquals(
                "shoal.tls.ca is no setting of Shoal's client; the nearest is shoal.tls.ca.file",
                refusal(Map.of("shoal.master", "a", "shoal.tls.ca", "x")));
        assertEquals(
                "see shoal.rpc.timeout, shoal.master and rss.worker.timeout",
                EngineSettings.respell("see rss.rpc.timeout, rss.master.address and rss.worker.timeout"));
    }

    private static Settings parse(Map<String, String> config) {
        return EngineSettings.parse(config.entrySet(), FallbackPolicy.KEY);
    }

    private static String refusal(Map<String, String> config) {
        return assertThrows(ShoalException.class, () -> parse(config)).getMessage();
    }
}
