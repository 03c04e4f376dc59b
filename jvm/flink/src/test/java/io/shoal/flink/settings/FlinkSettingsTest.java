package io.shoal.flink.settings;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.shoal.client.ShoalException;
import io.shoal.client.settings.Keys;
import io.shoal.client.wire.Codec;
import java.time.Duration;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.junit.jupiter.api.Test;

class FlinkSettingsTest {
    private static FlinkSettings with(Map<String, String> entries) {
        var config = Configuration.fromMap(entries);
        config.setString("shoal.master", "first:9097");
        return FlinkSettings.forJobManager(config);
    }

    @Test
    void refusesPlainTextWhereFlinkEncryptsUnlessItIsAskedFor() {
        var refusal = assertThrows(ShoalException.class, () -> with(Map.of("security.ssl.internal.enabled", "true")));
        assertTrue(refusal.getMessage().contains("shoal.tls.ca.file"));
        assertFalse(with(Map.of("security.ssl.internal.enabled", "true", "shoal.tls.enabled", "false"))
                .client()
                .usesTls());
    }

    @Test
    void givesUpOnTheMasterBeforeFlinkGivesUpOnARegistration() {
        FlinkSettings settings = with(Map.of("pekko.ask.timeout", "20s"));
        assertEquals(Duration.ofSeconds(18), settings.registrationDeadline());
        assertEquals(Duration.ofMillis(15_750), settings.client().get(Keys.RPC_TIMEOUT));
    }

    @Test
    void addsTheJobManagersMastersToItsOwn() {
        assertEquals(
                "[first:9097, second:9097]",
                with(Map.of()).client("second:9097,first:9097").masters().toString());
    }

    @Test
    void honoursTheSwitchForCompression() {
        var off = Map.of("taskmanager.network.batch-shuffle.compression.enabled", "false");
        assertEquals(Codec.NONE, with(off).client().get(Keys.CODEC));
    }
}
