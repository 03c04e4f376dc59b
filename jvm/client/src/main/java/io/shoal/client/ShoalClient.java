package io.shoal.client;

import com.google.common.base.Joiner;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.session.Session;
import io.shoal.client.settings.Settings;
import io.shoal.client.settings.Token;
import io.shoal.client.wire.Limits;
import io.shoal.client.wire.Zstd;
import io.shoal.protocol.ApplicationLease;
import io.shoal.protocol.ApplicationRequest;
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
        String[] parts = split(handle, "Shuffle");
        var request = OpenShuffleRequest.newBuilder()
                .setShuffle(parts[0])
                .addFeatures(Zstd.FEATURE)
                .build();
        OpenShuffleReply opened = session.master()
                .as(credentialIn(parts))
                .checking(task::checkCancelled)
                .call(MasterGrpc.getOpenShuffleMethod(), request);
        return new Shuffle(session.of(opened.getLease()), opened);
    }

    /** Takes an {@link Application#handle}. It does not keep the application alive. */
    public SharedApplication openApplication(String handle, Task task) {
        Limits.required("task", task);
        String[] parts = split(handle, "Application");
        var request = ApplicationRequest.newBuilder().setApplication(parts[0]).build();
        ApplicationLease lease = session.master()
                .as(credentialIn(parts))
                .checking(task::checkCancelled)
                .call(MasterGrpc.getGetLeaseMethod(), request);
        return new SharedApplication(session.of(lease), parts[0]);
    }

    /** Names every master that this client has heard of, for {@code rss.master.address} in other processes. */
    public String masterAddresses() {
        return Joiner.on(',').join(session.master().addresses());
    }

    @Override
    public void close() {
        session.close();
    }

    private static String[] split(String handle, String giver) {
        // The message does not quote it, since it may hold a credential.
        if (!Limits.required("handle", handle).matches(HANDLE)) {
            throw new ShoalException(
                    Code.INVALID_ARGUMENT, "handle must be what " + giver + ".handle() gave, and no more");
        }
        return handle.split(Shuffle.BEFORE_CREDENTIAL, 2);
    }

    private String credentialIn(String[] handle) {
        return handle.length == 2 ? handle[1] : Token.of(session.settings());
    }
}
