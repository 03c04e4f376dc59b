package io.shoal.client.net;

import com.google.common.net.HostAndPort;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.protocol.Endpoint;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** Keeps a few data connections to each worker port, and replaces those that fail. */
public final class ConnectionPool implements AutoCloseable {
    private record Lane(String host, int port, int number) {}

    private final Map<Lane, DataConnection> connections = new ConcurrentHashMap<>();
    private final EventLoopGroup threads;
    private final Spares spares;
    private final int perPeer;
    private final Optional<Tls> tls;
    private final Supplier<String> pass;
    private final Bootstrap template;
    private volatile boolean closed;

    public ConnectionPool(EventLoopGroup threads, Spares spares, int perPeer, Optional<Tls> tls) {
        this.threads = threads;
        this.spares = spares;
        this.perPeer = perPeer;
        this.tls = tls;
        pass = () -> "";
        template = new Bootstrap()
                .channel(NioSocketChannel.class)
                .option(ChannelOption.TCP_NODELAY, true)
                // Two arenas of 4 MiB chunks and no caches, so that memory outside the heap does not grow with threads.
                .option(ChannelOption.ALLOCATOR, new PooledByteBufAllocator(true, 0, 2, 8192, 9, 0, 0, false))
                .option(ChannelOption.RECVBUF_ALLOCATOR, new AdaptiveRecvByteBufAllocator(1024, 64 * 1024, 512 * 1024));
    }

    /** A pool like another, whose connections serve the one application that has this pass. */
    public ConnectionPool(ConnectionPool like, Supplier<String> pass) {
        threads = like.threads;
        spares = like.spares;
        perPeer = like.perPeer;
        tls = like.tls;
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
        return closed;
    }

    @Override
    public void close() {
        closed = true;
        connections.values().forEach(DataConnection::close);
    }

    private DataConnection get(Lane lane) {
        if (closed) throw new ShoalException(Code.CLOSED, "the client is closed");
        DataConnection known = connections.get(lane);
        if (known != null && known.isOpen()) return known;
        connections.values().removeIf(connection -> !connection.isOpen());
        HostAndPort address = HostAndPort.fromParts(lane.host, lane.port);
        return connections.computeIfAbsent(
                lane, absent -> new DataConnection(template, threads.next(), address, spares, tls, pass));
    }
}
