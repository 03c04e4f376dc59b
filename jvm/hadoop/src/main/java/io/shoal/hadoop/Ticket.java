package io.shoal.hadoop;

import java.nio.charset.StandardCharsets;
import java.util.Optional;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;

/** What a task needs to open a shuffle. It travels in Hadoop's credentials, since the handle is as good as a password. */
public record Ticket(String masters, String handle) {
    public void addTo(Credentials credentials, String name) {
        credentials.addSecretKey(alias(name), (masters + " " + handle).getBytes(StandardCharsets.UTF_8));
    }

    public static Optional<Ticket> in(Credentials credentials, String name) {
        return Optional.ofNullable(credentials.getSecretKey(alias(name)))
                .map(secret -> new String(secret, StandardCharsets.UTF_8).split(" ", 2))
                .map(parts -> new Ticket(parts[0], parts[1]));
    }

    @Override
    public String toString() {
        return "a ticket for " + masters;
    }

    private static Text alias(String name) {
        return new Text("shoal.ticket." + name);
    }
}
