package io.shoal.client.net;

import io.netty.channel.EventLoopGroup;
import java.util.Optional;

/** What all of a client's connections share, to masters and workers alike. */
public record Network(EventLoopGroup threads, HostResolver resolver, Optional<Tls> tls) {}
