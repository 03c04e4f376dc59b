package io.shoal.client.net;

import static io.shoal.client.Vectors.CODECS;
import static io.shoal.client.Vectors.bytes;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.shoal.client.session.Session;
import io.shoal.client.settings.Settings;
import io.shoal.client.wire.Frame;
import io.shoal.protocol.Empty;
import io.shoal.protocol.Endpoint;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class DataConnectionTest {
    private static final byte[] HELLO = bytes(CODECS.at("/checksummed/hello"));

    @Test
    void aDamagedReplyBreaksTheConnection() throws IOException {
        ConnectionException failure = failureAfterFlipAt(4);
        assertTrue(failure.getMessage().contains("checksum"), failure.getMessage());
        assertFalse(failure.silent());
    }

    @Test
    void theRestOfAMessageWhoseLengthWasDamagedIsNotAwaitedForLong() throws IOException {
        assertTrue(failureAfterFlipAt(10).silent());
    }

    @Test
    void aConnectionThatClosesAfterAPauseOfThisProcessIsNotHeldAgainstTheWorker() throws Exception {
        try (var session = new Session(Settings.parse(Map.of()));
                var server = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
            var reply = ping(session, server);
            Socket worker = server.accept();
            String pid = String.valueOf(ProcessHandle.current().pid());
            new ProcessBuilder("sh", "-c", "kill -STOP $0; sleep 1.5; kill -CONT $0", pid)
                    .start()
                    .waitFor();
            worker.close();
            assertTrue(assertThrows(ConnectionException.class, () -> Waiting.join(reply, () -> {}))
                    .afterPause());
        }
    }

    private static CompletableFuture<Reply<Empty>> ping(Session session, ServerSocket server) {
        var endpoint = Endpoint.newBuilder().setHost("127.0.0.1").setFetchPort(server.getLocalPort());
        return session.connections()
                .forFetch(endpoint.build(), 0)
                .request(Frame.PING, Empty.getDefaultInstance(), List.of(), Empty.parser(), Duration.ofHours(1));
    }

    /** The worker answers every request, and a bit of its first reply is flipped. */
    private static ConnectionException failureAfterFlipAt(int offset) throws IOException {
        try (var session = new Session(Settings.parse(Map.of()));
                var server = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
            var reply = ping(session, server);
            try (Socket worker = server.accept()) {
                assertArrayEquals(HELLO, worker.getInputStream().readNBytes(HELLO.length));
                worker.getOutputStream().write(HELLO);
                // A ping is as long as its reply.
                for (int id = 1; worker.getInputStream().readNBytes(replyTo(id).length).length > 0; id++) {
                    byte[] frame = replyTo(id);
                    if (id == 1) frame[offset] ^= 2;
                    worker.getOutputStream().write(frame);
                }
            }
            return assertThrows(ConnectionException.class, () -> Waiting.join(reply, () -> {}));
        }
    }

    private static byte[] replyTo(int id) {
        return ByteBufUtil.getBytes(
                Frame.encode(new UnpooledByteBufAllocator(false), Frame.REPLY, id, new byte[0], List.of()));
    }
}
