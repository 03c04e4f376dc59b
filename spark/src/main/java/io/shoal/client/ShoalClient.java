package io.shoal.client;

import com.google.common.base.Joiner;
import io.shoal.client.session.Session;
import io.shoal.client.settings.Settings;
import io.shoal.protocol.MasterGrpc;
import io.shoal.protocol.ShuffleRequest;
import java.util.Map;

/** One process's connections to a cluster, for all of its threads. */
public final class ShoalClient implements AutoCloseable {
    private final Session session;

    /** Takes keys such as {@code rss.master.address}, with or without {@code spark.} before them. */
    public ShoalClient(Map<String, String> config) {
        this(Settings.parse(config));
    }

    public ShoalClient(Settings settings) {
        session = new Session(settings);
    }

    /** Joins the application with this id, or begins it, and keeps it alive until it is closed. */
    public Application joinApplication(String id, String name) {
        return new Application(session, id, name);
    }

    /** This does not keep the shuffle's application alive. */
    public Shuffle openShuffle(String id) {
        var request = ShuffleRequest.newBuilder().setShuffle(id).build();
        return new Shuffle(session, session.master().call(MasterGrpc.getOpenShuffleMethod(), request));
    }

    /** For {@code rss.master.address} in other processes: it names every master that this client has heard of. */
    public String masterAddresses() {
        return Joiner.on(',').join(session.master().addresses());
    }

    @Override
    public void close() {
        session.close();
    }
}
