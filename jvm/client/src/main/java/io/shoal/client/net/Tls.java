package io.shoal.client.net;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.base.Throwables;
import com.google.common.collect.ImmutableList;
import com.google.common.net.HostAndPort;
import io.grpc.netty.GrpcSslContexts;
import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.NotSslRecordException;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslHandshakeTimeoutException;
import io.netty.handler.ssl.SslProvider;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.settings.Key;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509ExtendedTrustManager;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** TLS as the settings have it. Each new connection uses the files as they are then. */
public final class Tls {
    private static final Logger LOG = LoggerFactory.getLogger(Tls.class);
    private static final long LOOK_EVERY_MS = 1000;
    private static final List<Key<String>> FILES = ImmutableList.of(Keys.TLS_CA, Keys.TLS_CERT, Keys.TLS_KEY);
    private static final Pattern CERTIFICATE = Pattern.compile("-BEGIN [A-Z0-9 ]*CERTIFICATE-+([^-]*)-+END");

    private record Contexts(SslContext data, SslContext control, List<Long> stamps) {}

    private final Settings settings;
    private Contexts contexts;
    private long lookedAt = RunningClock.now();

    private Tls(Settings settings) {
        this.settings = settings;
        contexts = load();
    }

    public static Optional<Tls> of(Settings settings) {
        return settings.usesTls() ? Optional.of(new Tls(settings)) : Optional.empty();
    }

    /** Says that a peer was there, and that one side would not have the other's certificate or protocol. */
    static boolean isRefusal(Throwable failure) {
        return Throwables.getCausalChain(failure).stream()
                .filter(cause -> !(cause instanceof SslHandshakeTimeoutException))
                .anyMatch(cause -> cause instanceof SSLHandshakeException || cause instanceof NotSslRecordException);
    }

    /** The name that the certificate of the daemon at this address must have. */
    HostAndPort authority(HostAndPort address) {
        return settings.isSet(Keys.TLS_SERVER_NAME)
                ? HostAndPort.fromParts(settings.get(Keys.TLS_SERVER_NAME), address.getPort())
                : address;
    }

    SslHandler handler(ByteBufAllocator allocator, HostAndPort address) {
        SslHandler handler =
                current().data.newHandler(allocator, authority(address).getHost(), address.getPort());
        // A connection times itself, since Netty would count this process's own pauses.
        handler.setHandshakeTimeoutMillis(0);
        return handler;
    }

    SslContext forGrpc() {
        return current().control;
    }

    /** Files that have changed may be half written, so the last good ones stay in use. */
    private synchronized Contexts current() {
        if (RunningClock.now() - lookedAt < LOOK_EVERY_MS) return contexts;
        lookedAt = RunningClock.now();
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
                .collect(toImmutableList());
    }

    private Contexts load() {
        List<Long> stamps = stamps();
        try {
            SslContext control =
                    GrpcSslContexts.configure(builder(), SslProvider.JDK).build();
            return new Contexts(builder().build(), control, stamps);
        } catch (IllegalArgumentException | IOException | GeneralSecurityException failure) {
            String cause = failure.getMessage() + " ("
                    + Throwables.getRootCause(failure).getMessage() + ")";
            throw new ShoalException(
                    Code.INVALID_CONFIG,
                    "cannot use the rss.tls files, which must be PEM, with an unencrypted PKCS #8 key: " + cause);
        }
    }

    private SslContextBuilder builder() throws IOException, GeneralSecurityException {
        var builder =
                SslContextBuilder.forClient().sslProvider(SslProvider.JDK).endpointIdentificationAlgorithm("HTTPS");
        builder.trustManager(new UnderscoreTrustManager(jdkTrust()));
        if (settings.isSet(Keys.TLS_CERT)) builder.keyManager(file(Keys.TLS_CERT), file(Keys.TLS_KEY));
        return builder;
    }

    private X509ExtendedTrustManager jdkTrust() throws IOException, GeneralSecurityException {
        var factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        factory.init(settings.isSet(Keys.TLS_CA) ? authorities() : null);
        return (X509ExtendedTrustManager) factory.getTrustManagers()[0];
    }

    private KeyStore authorities() throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
        store.load(null, null);
        // The file may hold other text or a key beside its certificates, which the JDK's reader refuses.
        String text = new String(Files.readAllBytes(file(Keys.TLS_CA).toPath()), StandardCharsets.ISO_8859_1);
        for (Matcher block = CERTIFICATE.matcher(text); block.find(); ) {
            var der = new ByteArrayInputStream(Base64.getMimeDecoder().decode(block.group(1)));
            store.setCertificateEntry(
                    "authority " + store.size(),
                    CertificateFactory.getInstance("X.509").generateCertificate(der));
        }
        if (store.size() == 0) throw new CertificateException(file(Keys.TLS_CA) + " holds no certificate");
        return store;
    }

    private File file(Key<String> key) {
        return new File(settings.get(key));
    }
}
