package io.shoal.client;

import io.shoal.client.session.Lease;
import io.shoal.client.session.Session;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.client.settings.Token;
import io.shoal.protocol.ApplicationLease;
import io.shoal.protocol.ApplicationRequest;
import io.shoal.protocol.CreateShuffleRequest;
import io.shoal.protocol.JoinApplicationRequest;
import io.shoal.protocol.MasterGrpc;
import java.time.Duration;
import java.util.UUID;

/** Owns shuffles. The master removes them when it is deleted, or when no process has kept it alive for a while. */
public final class Application implements AutoCloseable {
    private final Session session;
    private final Lease lease;
    private final ApplicationRequest request;

    Application(Session client, String id, String name) {
        var join = JoinApplicationRequest.newBuilder().setId(id).setName(name).build();
        ApplicationLease terms = client.master()
                .as(Token.of(client.settings()))
                .call(MasterGrpc.getJoinApplicationMethod(), join, patience(client.settings()));
        session = client.of(terms);
        request = ApplicationRequest.newBuilder()
                .setApplication(terms.getApplication())
                .build();
        lease = new Lease(session.master(), request, Duration.ofMillis(terms.getRenewEveryMs()));
    }

    public Shuffle createShuffle(int maps, int partitions) {
        Settings settings = session.settings();
        var create = CreateShuffleRequest.newBuilder()
                .setApplication(request.getApplication())
                .setToken(UUID.randomUUID().toString())
                .setMaps(maps)
                .setPartitions(partitions)
                .setCopies(settings.get(Keys.REPLICATE) ? 2 : 1)
                .setMinCopies(settings.get(Keys.MIN_COPIES))
                .setCodec(settings.get(Keys.CODEC).ordinal())
                .build();
        return new Shuffle(session, session.place(MasterGrpc.getCreateShuffleMethod(), create));
    }

    /** Removes it with all of its shuffles. */
    public void delete() {
        close();
        session.master().call(MasterGrpc.getDeleteApplicationMethod(), request, patience(session.settings()));
    }

    /** Stops keeping it alive. */
    @Override
    public void close() {
        lease.close();
    }

    /** At a job's start and end no work is at stake, and a person would rather hear of a missing master soon. */
    private static Duration patience(Settings settings) {
        return settings.isSet(Keys.RPC_TIMEOUT) ? settings.get(Keys.RPC_TIMEOUT) : Duration.ofSeconds(15);
    }
}
