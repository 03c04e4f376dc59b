package io.shoal.client.net;

import com.google.common.collect.ImmutableList;
import com.google.common.net.HostAndPort;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.util.HashMap;
import java.util.Map;

/** A channel to each master that has been tried, and is still listed. */
final class MasterChannels {
    private final MasterList masters;
    private final Network network;
    private final Map<HostAndPort, MasterChannel> channels = new HashMap<>();
    private boolean closed;

    MasterChannels(MasterList masters, Network network) {
        this.masters = masters;
        this.network = network;
    }

    synchronized MasterChannel to(HostAndPort master) {
        if (closed) throw new ShoalException(Code.CLOSED, "the client is closed");
        MasterChannel channel = channels.get(master);
        if (channel != null && !channel.isSpent()) return channel;
        if (channel != null) network.resolver().suspect(master.getHost());
        for (HostAndPort known : ImmutableList.copyOf(channels.keySet())) {
            if (known.equals(master) || !masters.all().contains(known))
                channels.remove(known).close();
        }
        channel = new MasterChannel(master, channel == null ? 0 : channel.turn() + 1, network);
        channels.put(master, channel);
        return channel;
    }

    synchronized void close() {
        closed = true;
        channels.values().forEach(MasterChannel::close);
    }
}
