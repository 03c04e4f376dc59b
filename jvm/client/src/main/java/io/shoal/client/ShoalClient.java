package io.shoal.client;

import com.google.common.base.Joiner;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.session.Session;
import io.shoal.client.settings.Settings;
import io.shoal.client.settings.Token;
import io.shoal.client.wire.Limits;
import io.shoal.client.wire.Zstd;
import io.shoal.protocol.MasterGrpc;
import io.shoal.protocol.OpenShuffleReply;
import io.shoal.protocol.OpenShuffleRequest;
import java.util.Map;

/** One process's connections to a cluster, for all of its threads. */
public final class ShoalClient implements AutoCloseable {
    private static final String HANDLE = "[\\w.-]+(" + Shuffle.BEFORE_CREDENTIAL + "[\\w.-]+)?";

    private final Session session;

    /** Takes keys such as {@code rss.master.address}, with or without {@code spark.} before them. */
    public ShoalClient(Map<String, String> config) {
        this(Settings.parse(config));
    }

    public ShoalClient(Settings settings) {
        session = new Session(Limits.required("settings", settings));
    }

    /** Joins the application with this id, or begins it, and keeps it alive until it is closed. */
    public Application joinApplication(String id, String name) {
        return joinApplication(id, name, Origin.UNKNOWN);
    }

    public Application joinApplication(String id, String name, Origin origin) {
        Limits.checkName("id", id);
        Limits.checkName("name", name);
        return new Application(session, id, name, origin);
    }

    /** Takes a {@link Shuffle#handle}, or the id of one of this user's shuffles. It does not keep the application alive. */
    public Shuffle openShuffle(String handle) {
        return openShuffle(handle, Task.NONE);
    }

    /** The same, with a task whose cancellation ends the wait for the master. */
    public Shuffle openShuffle(String handle, Task task) {
        Limits.required("task", task);
        // The message does not quote it, since it may hold a credential.
        if (!Limits.required("handle", handle).matches(HANDLE)) {
            throw new ShoalException(Code.INVALID_ARGUMENT, "handle must be what Shuffle.handle() gave, and no more");
        }
        String[] parts = handle.split(Shuffle.BEFORE_CREDENTIAL, 2);
        String credential = parts.length == 2 ? parts[1] : Token.of(session.settings());
        var request = OpenShuffleRequest.newBuilder()
                .setShuffle(parts[0])
                .addFeatures(Zstd.FEATURE)
                .build();
        OpenShuffleReply opened = session.master()
                .as(credential)
                .checking(task::checkCancelled)
                .call(MasterGrpc.getOpenShuffleMethod(), request);
        return new Shuffle(session.of(opened.getLease()), opened);
    }

    /** Names every master that this client has heard of, for {@code rss.master.address} in other processes. */
    public String masterAddresses() {
        return Joiner.on(',').join(session.master().addresses());
    }

    @Override
    public void close() {
        session.close();
    }
}
