package io.shoal.client.net;

import com.google.common.base.Throwables;
import com.google.common.net.HostAndPort;
import io.grpc.netty.GrpcSslContexts;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslProvider;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.settings.Key;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import java.io.File;
import java.util.List;
import java.util.Optional;
import javax.net.ssl.SSLException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** TLS as the settings have it. Each new connection uses the files as they are then. */
public final class Tls {
    private static final Logger LOG = LoggerFactory.getLogger(Tls.class);
    private static final long LOOK_EVERY_MS = 1000;
    private static final List<Key<String>> FILES = List.of(Keys.TLS_CA, Keys.TLS_CERT, Keys.TLS_KEY);

    private record Contexts(SslContext data, SslContext control, List<Long> stamps) {}

    private final Settings settings;
    private Contexts contexts;
    private long lookedAt = Waiting.now();

    private Tls(Settings settings) {
        this.settings = settings;
        contexts = load();
    }

    public static Optional<Tls> of(Settings settings) {
        return settings.usesTls() ? Optional.of(new Tls(settings)) : Optional.empty();
    }

    /** The name that the certificate of the daemon at this address must have. */
    HostAndPort authority(HostAndPort address) {
        return settings.isSet(Keys.TLS_SERVER_NAME)
                ? HostAndPort.fromParts(settings.get(Keys.TLS_SERVER_NAME), address.getPort())
                : address;
    }

    SslHandler handler(ByteBufAllocator allocator, HostAndPort address) {
        return current().data.newHandler(allocator, authority(address).getHost(), address.getPort());
    }

    SslContext forGrpc() {
        return current().control;
    }

    /** Files that have changed may be half written, so the last good ones stay in use. */
    private synchronized Contexts current() {
        if (Waiting.now() - lookedAt < LOOK_EVERY_MS) return contexts;
        lookedAt = Waiting.now();
        try {
            if (!stamps().equals(contexts.stamps)) contexts = load();
        } catch (ShoalException failure) {
            LOG.warn("{}; keeping the TLS files as before", failure.getMessage());
        }
        return contexts;
    }

    private List<Long> stamps() {
        return FILES.stream()
                .filter(settings::isSet)
                .map(key -> file(key).lastModified())
                .toList();
    }

    private Contexts load() {
        List<Long> stamps = stamps();
        try {
            SslContext control =
                    GrpcSslContexts.configure(builder(), SslProvider.JDK).build();
            return new Contexts(builder().build(), control, stamps);
        } catch (IllegalArgumentException | SSLException failure) {
            String cause = failure.getMessage() + " ("
                    + Throwables.getRootCause(failure).getMessage() + ")";
            throw new ShoalException(
                    Code.INVALID_CONFIG,
                    "cannot use the rss.tls files, which must be PEM, with an unencrypted PKCS #8 key: " + cause);
        }
    }

    private SslContextBuilder builder() {
        var builder =
                SslContextBuilder.forClient().sslProvider(SslProvider.JDK).endpointIdentificationAlgorithm("HTTPS");
        if (settings.isSet(Keys.TLS_CA)) builder.trustManager(file(Keys.TLS_CA));
        if (settings.isSet(Keys.TLS_CERT)) builder.keyManager(file(Keys.TLS_CERT), file(Keys.TLS_KEY));
        return builder;
    }

    private File file(Key<String> key) {
        return new File(settings.get(key));
    }
}
