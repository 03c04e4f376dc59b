package io.shoal.client.net;

import com.google.common.net.HostAndPort;
import io.netty.channel.EventLoopGroup;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A channel to each master that has been tried, and is still listed. */
final class MasterChannels {
    private final MasterList masters;
    private final EventLoopGroup threads;
    private final Optional<Tls> tls;
    private final Map<HostAndPort, MasterChannel> channels = new HashMap<>();
    private boolean closed;

    MasterChannels(MasterList masters, EventLoopGroup threads, Optional<Tls> tls) {
        this.masters = masters;
        this.threads = threads;
        this.tls = tls;
    }

    synchronized MasterChannel to(HostAndPort master) {
        if (closed) throw new ShoalException(Code.CLOSED, "the client is closed");
        MasterChannel channel = channels.get(master);
        if (channel != null && !channel.isStale()) return channel;
        for (HostAndPort known : List.copyOf(channels.keySet())) {
            if (known.equals(master) || !masters.all().contains(known))
                channels.remove(known).close();
        }
        channel = new MasterChannel(master, threads, tls);
        channels.put(master, channel);
        return channel;
    }

    synchronized void close() {
        closed = true;
        channels.values().forEach(MasterChannel::close);
    }
}
