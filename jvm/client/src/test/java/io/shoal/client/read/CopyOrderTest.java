package io.shoal.client.read;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.shoal.client.settings.Settings;
import io.shoal.protocol.Endpoint;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class CopyOrderTest {
    private static Endpoint at(String host, String rack) {
        return Endpoint.newBuilder().setHostId(host).setRack(rack).build();
    }

    @Test
    void prefersItsHostAndThenItsRack() {
        List<Endpoint> copies = List.of(at("far", ""), at("near", "r1"), at("here", "r1"));
        Settings placed = Settings.parse(Map.of("rss.host.id", "here", "rss.worker.rack", "r1"));
        assertEquals(List.of(copies.get(2), copies.get(1), copies.get(0)), CopyOrder.nearestFirst(copies, placed));
        assertEquals(copies, CopyOrder.nearestFirst(copies, Settings.parse(Map.of())));
    }
}
