package io.shoal.client.session;

import io.grpc.MethodDescriptor;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Task;
import io.shoal.client.net.ConnectionPool;
import io.shoal.client.net.HostResolver;
import io.shoal.client.net.MasterClient;
import io.shoal.client.net.Network;
import io.shoal.client.net.RunningClock;
import io.shoal.client.net.SpareArrays;
import io.shoal.client.net.Tls;
import io.shoal.client.net.Waiting;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.client.wire.Zstd;
import io.shoal.protocol.ApplicationLease;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/** Assembles what all shuffles of one client share. With a secret, each application has a session within it. */
public final class Session implements AutoCloseable {
    private static final long PLACEMENT_PAUSE_MS = 1000;

    private final Settings settings;
    private final EventLoopGroup threads;
    private final MasterClient master;
    private final SpareArrays spares;
    private final Zstd zstd;
    private final ConnectionPool connections;
    private final AvoidList avoided;
    /** The key is the application's credential. */
    private final Map<String, Session> applications;

    private final String credential;
    private final Optional<Pass> pass;

    public Session(Settings settings) {
        this.settings = settings;
        Optional<Tls> tls = Tls.of(settings);
        spares = new SpareArrays();
        zstd = new Zstd(settings.get(Keys.ZSTD_LEVEL));
        applications = new ConcurrentHashMap<>();
        credential = "";
        pass = Optional.empty();
        threads = new MultiThreadIoEventLoopGroup(
                settings.get(Keys.IO_THREADS), new DefaultThreadFactory("shoal-io", true), NioIoHandler.newFactory());
        RunningClock.tickOn(threads);
        var network = new Network(threads, new HostResolver(), tls);
        master = new MasterClient(settings.masters(), network, settings.get(Keys.RPC_TIMEOUT));
        connections = new ConnectionPool(network, spares, settings.get(Keys.CONNECTIONS));
        avoided = new AvoidList(settings.get(Keys.AVOID_FOR).toMillis());
    }

    private Session(Session client, ApplicationLease lease) {
        settings = client.settings;
        threads = client.threads;
        spares = client.spares;
        zstd = client.zstd;
        avoided = client.avoided;
        applications = client.applications;
        credential = lease.getCredential();
        master = client.master.as(credential);
        pass = Optional.of(new Pass(master, lease, this::leave));
        connections = new ConnectionPool(client.connections, pass.get());
    }

    /** The session that acts for the application with this lease. */
    public Session of(ApplicationLease lease) {
        if (lease.getCredential().isEmpty()) return this;
        return applications.computeIfAbsent(lease.getCredential(), absent -> new Session(this, lease));
    }

    /** The credential is empty in an open cluster. */
    public String credential() {
        return credential;
    }

    public Settings settings() {
        return settings;
    }

    public MasterClient master() {
        return master;
    }

    public Zstd zstd() {
        return zstd;
    }

    public SpareArrays spares() {
        return spares;
    }

    public ConnectionPool connections() {
        return connections;
    }

    public AvoidList avoided() {
        return avoided;
    }

    /** Repeats a call that a reachable master could not place, rss.register.shuffle.max.retry times. */
    public <Q, R> R place(MethodDescriptor<Q, R> method, Q request, Task task) {
        for (int retries = 0; ; retries++) {
            try {
                return master.checking(task::checkCancelled).call(method, request);
            } catch (ShoalException failure) {
                boolean again = task.waitsForRoom() && retries < settings.get(Keys.PLACEMENT_RETRIES);
                if (failure.code() != Code.NO_CAPACITY || !again) throw failure;
            }
            task.makeRoom();
            Waiting.sleep(PLACEMENT_PAUSE_MS, task::checkCancelled);
        }
    }

    @Override
    public void close() {
        var closed = new ShoalException(Code.CLOSED, "the client is closed");
        applications.values().forEach(application -> application.leave(closed));
        connections.close(closed);
        master.close();
        zstd.close();
        // gRPC ends its connections in several steps, for which the threads must stay a moment.
        threads.shutdownGracefully(200, 2000, TimeUnit.MILLISECONDS);
    }

    /** Its shuffles fail for this reason from now on, so an engine can tell one that is gone from a closed client. */
    private void leave(ShoalException reason) {
        applications.remove(credential);
        pass.ifPresent(Pass::close);
        connections.close(reason);
    }
}
