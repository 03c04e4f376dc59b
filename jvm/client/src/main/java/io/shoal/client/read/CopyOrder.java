package io.shoal.client.read;

import static com.google.common.collect.ImmutableList.toImmutableList;

import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.protocol.Endpoint;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Comparator;
import java.util.List;

/** Orders a location's copies for a reader: those on its host, then those in its rack, and then the rest. */
final class CopyOrder {
    private static final String BOOT_ID = bootId();

    private CopyOrder() {}

    static List<Endpoint> nearestFirst(List<Endpoint> copies, Settings settings) {
        String host = settings.isSet(Keys.HOST_ID) ? settings.get(Keys.HOST_ID) : BOOT_ID;
        String rack = settings.get(Keys.RACK);
        Comparator<Endpoint> byHost = Comparator.comparing(copy -> host.isEmpty() || !host.equals(copy.getHostId()));
        return copies.stream()
                .sorted(byHost.thenComparing(copy -> rack.isEmpty() || !rack.equals(copy.getRack())))
                .collect(toImmutableList());
    }

    private static String bootId() {
        try {
            return Files.readAllLines(Paths.get("/proc/sys/kernel/random/boot_id"))
                    .get(0);
        } catch (IOException unknown) {
            return "";
        }
    }
}
