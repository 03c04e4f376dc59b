package io.shoal.client;

import com.google.common.collect.ConcurrentHashMultiset;
import com.google.common.collect.Multiset;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.MasterClient;
import io.shoal.client.session.Renewer;
import io.shoal.client.session.Session;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.client.settings.Token;
import io.shoal.client.wire.Limits;
import io.shoal.protocol.ApplicationLease;
import io.shoal.protocol.ApplicationOrigin;
import io.shoal.protocol.ApplicationRequest;
import io.shoal.protocol.CreateShuffleRequest;
import io.shoal.protocol.Fallbacks;
import io.shoal.protocol.JoinApplicationRequest;
import io.shoal.protocol.MasterGrpc;
import java.time.Duration;
import java.util.Optional;

/** Owns shuffles. The master removes them when it is deleted, or when no process has kept it alive for a while. */
public final class Application implements AutoCloseable {
    private static final long MIN_RENEWAL_PATIENCE_MS = 2000;

    private final Session session;
    private final SharedApplication shared;
    private final Renewer lease;
    private final JoinApplicationRequest join;
    private final MasterClient asUser;
    private final ApplicationLease terms;
    private final Multiset<FallbackCause> fallbacks = ConcurrentHashMultiset.create();

    Application(Session client, String id, String name, Origin origin) {
        join = JoinApplicationRequest.newBuilder().setId(id).setName(name).build();
        asUser = client.master().as(Token.of(client.settings()));
        terms = join(origin, client.settings());
        session = client.of(terms);
        shared = new SharedApplication(session, terms.getApplication());
        // A failure is then known well before the application expires, which takes at least four periods.
        Duration patience = Duration.ofMillis(Math.max(terms.getRenewEveryMs(), MIN_RENEWAL_PATIENCE_MS));
        lease = new Renewer(
                "lease",
                terms.getRenewEveryMs(),
                () -> session.master()
                        .call(MasterGrpc.getRenewApplicationMethod(), request(), patience)
                        .getRenewEveryMs());
    }

    /**
     * Gives the failure of the latest renewal, which is also logged. With {@code NOT_FOUND} the application and its
     * shuffles are gone. After any other, renewals go on.
     */
    public Optional<ShoalException> leaseFailure() {
        return lease.failure();
    }

    /** Gives the URL of its page in the console, or the empty string if the master names none. */
    public String consoleUrl() {
        return terms.getConsole();
    }

    /** Replaces the origin, for an engine that learns its own id late. */
    public void setOrigin(Origin origin) {
        join(origin, session.settings());
    }

    /** The master hears of it with the next renewal, or with the deletion. */
    public void countFallback(FallbackCause cause) {
        fallbacks.add(Limits.required("cause", cause));
    }

    public Shuffle createShuffle(int maps, int partitions) {
        return createShuffle(maps, partitions, Task.NONE);
    }

    public Shuffle createShuffle(int maps, int partitions, Task task) {
        return createShuffle(maps, partitions, task, ShuffleSource.UNKNOWN);
    }

    public Shuffle createShuffle(int maps, int partitions, Task task, ShuffleSource source) {
        ShoalException lapse = leaseFailure().orElse(null);
        if (lapse != null && lapse.code() == Code.NOT_FOUND)
            throw new ShoalException(Code.NOT_FOUND, lapse.getMessage(), lapse);
        return shared.create(CreateShuffleRequest.newBuilder(), maps, partitions, task, source);
    }

    /** Finds the shuffle of this name, or creates it, so that a restarted engine gets back what it had. */
    public Shuffle namedShuffle(String name, int maps, int partitions, Task task, ShuffleSource source) {
        return shared.namedShuffle(name, maps, partitions, task, source);
    }

    /** Other processes {@link ShoalClient#openApplication open} it by this. Keep it as a password. */
    public String handle() {
        return shared.handleOf(terms.getApplication());
    }

    /** Removes it with all of its shuffles. */
    public void delete() {
        close();
        session.master().call(MasterGrpc.getDeleteApplicationMethod(), request(), patience(session.settings()));
    }

    /** Stops keeping it alive. */
    @Override
    public void close() {
        lease.close();
    }

    private ApplicationLease join(Origin origin, Settings settings) {
        var request = join.toBuilder();
        if (!Limits.required("origin", origin).equals(Origin.UNKNOWN)) {
            request.setOrigin(ApplicationOrigin.newBuilder()
                    .setEngine(Limits.fitName(origin.engine()))
                    .setId(Limits.fitName(origin.id()))
                    .setUser(Limits.fitName(origin.user())));
        }
        return asUser.call(MasterGrpc.getJoinApplicationMethod(), request.build(), patience(settings));
    }

    private ApplicationRequest request() {
        var totals = Fallbacks.newBuilder()
                .setUnreachable(fallbacks.count(FallbackCause.UNREACHABLE))
                .setNoCapacity(fallbacks.count(FallbackCause.NO_CAPACITY))
                .setOverLimit(fallbacks.count(FallbackCause.OVER_LIMIT));
        return ApplicationRequest.newBuilder()
                .setApplication(terms.getApplication())
                .setFallbacks(totals)
                .build();
    }

    /** At a job's start and end no work is at stake, and a person would rather hear of a missing master soon. */
    private static Duration patience(Settings settings) {
        return settings.isSet(Keys.RPC_TIMEOUT) ? settings.get(Keys.RPC_TIMEOUT) : Duration.ofSeconds(15);
    }
}
