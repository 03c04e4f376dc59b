package io.shoal.client.net;

import com.google.common.net.HostAndPort;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.ChannelOption;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.shoal.client.ShoalException;
import io.shoal.protocol.Endpoint;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** Keeps a few data connections to each worker port, and replaces those that fail. */
public final class ConnectionPool {
    private record Lane(String host, int port, int number) {}

    private final Map<Lane, DataConnection> connections = new ConcurrentHashMap<>();
    private final Network network;
    private final SpareArrays spares;
    private final int perPeer;
    private final Supplier<String> pass;
    private final Bootstrap template;
    /** Why it is closed, or null. */
    private volatile ShoalException closure;

    public ConnectionPool(Network network, SpareArrays spares, int perPeer) {
        this.network = network;
        this.spares = spares;
        this.perPeer = perPeer;
        pass = () -> "";
        template = new Bootstrap()
                .channel(NioSocketChannel.class)
                .option(ChannelOption.TCP_NODELAY, true)
                // A connection times itself, since Netty would count this process's own pauses.
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, 0)
                // Two arenas of 4 MiB chunks and no caches, so that memory outside the heap does not grow with threads.
                .option(ChannelOption.ALLOCATOR, new PooledByteBufAllocator(true, 0, 2, 8192, 9, 0, 0, false))
                .option(ChannelOption.RECVBUF_ALLOCATOR, new AdaptiveRecvByteBufAllocator(1024, 64 * 1024, 512 * 1024));
    }

    /** A pool like another, whose connections serve the one application that has this pass. */
    public ConnectionPool(ConnectionPool like, Supplier<String> pass) {
        network = like.network;
        spares = like.spares;
        perPeer = like.perPeer;
        template = like.template;
        this.pass = pass;
    }

    /** Requests for one range share a connection, so they stay in order. */
    public DataConnection forPush(Endpoint endpoint, int range) {
        return get(new Lane(endpoint.getHost(), endpoint.getPushPort(), range % perPeer));
    }

    public DataConnection forFetch(Endpoint endpoint, int range) {
        return get(new Lane(endpoint.getHost(), endpoint.getFetchPort(), range % perPeer));
    }

    public boolean isClosed() {
        return closure != null;
    }

    /** Every request, under way or later, fails for this reason. */
    public void close(ShoalException reason) {
        closure = reason;
        connections.values().forEach(connection -> connection.fail(reason));
    }

    private DataConnection get(Lane lane) {
        if (closure != null) throw new ShoalException(closure.code(), closure.getMessage());
        DataConnection known = connections.get(lane);
        if (known != null && known.isOpen()) return known;
        connections.values().removeIf(connection -> !connection.isOpen());
        HostAndPort address = HostAndPort.fromParts(lane.host, lane.port);
        return connections.computeIfAbsent(
                lane, absent -> new DataConnection(template, network, address, spares, pass));
    }
}
