package io.shoal.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.shoal.client.ShoalException.Code;
import io.shoal.client.session.Session;
import io.shoal.client.settings.Settings;
import io.shoal.protocol.OpenShuffleReply;
import io.shoal.protocol.ShuffleShape;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;

/** The public calls, against a master that accepts connections and never answers. */
@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ShuffleTest {
    private static final AttemptId ATTEMPT = new AttemptId(0, 1);
    private static final List<AttemptId> ATTEMPTS = List.of(ATTEMPT);

    private ServerSocket master;
    private ShoalClient client;
    private Session session;
    private Shuffle shuffle;

    @BeforeEach
    void open() throws IOException {
        master = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
        var settings = Settings.parse(
                Map.of("rss.master.address", "127.0.0.1:" + master.getLocalPort(), "rss.rpc.timeout", "1h"));
        client = new ShoalClient(settings);
        session = new Session(settings);
        var shape = ShuffleShape.newBuilder().setId("s").setPartitions(4).setRangeSize(4);
        shuffle = new Shuffle(
                session,
                OpenShuffleReply.newBuilder().setShape(shape).setMaps(2).build());
    }

    @AfterEach
    void close() throws IOException {
        client.close();
        session.close();
        master.close();
    }

    @Test
    void theClientsArgumentsAreChecked() {
        assertRefused("config", () -> new ShoalClient((Map<String, String>) null));
        assertRefused("settings", () -> new ShoalClient((Settings) null));
        assertRefused("a key", () -> new ShoalClient(Collections.singletonMap(null, "1")));
        assertRefused("rss.rpc.timeout", () -> new ShoalClient(Collections.singletonMap("rss.rpc.timeout", null)));
        for (String name : new String[] {null, "", "é".repeat(513), "half \ud83d"}) {
            assertRefused("id", () -> client.joinApplication(name, "name"));
            assertRefused("name", () -> client.joinApplication("id", name));
        }
        for (String handle : new String[] {null, "", "#", "s#secret\n"}) {
            assertFalse(
                    assertRefused("handle", () -> client.openShuffle(handle)).contains("secret"));
        }
        assertRefused("task", () -> client.openShuffle("s", null));
        for (String hex : new String[] {null, "0", "0".repeat(33), "g".repeat(32)}) {
            assertRefused("hex", () -> AttemptId.parse(hex));
        }
    }

    @Test
    void aShufflesArgumentsAreChecked() {
        assertRefused("map", () -> shuffle.writer(-1, ATTEMPT, 0, Task.NONE));
        assertRefused("map", () -> shuffle.writer(2, ATTEMPT, 0, Task.NONE));
        assertRefused("attempt", () -> shuffle.writer(0, null, 0, Task.NONE));
        assertRefused("memoryBytes", () -> shuffle.writer(0, ATTEMPT, -1, Task.NONE));
        assertRefused("task", () -> shuffle.writer(0, ATTEMPT, 0, null));
        assertRefused("attempts", () -> shuffle.reader(null, 0, 4, Task.NONE));
        assertRefused("attempt", () -> shuffle.reader(Collections.singletonList(null), 0, 4, Task.NONE));
        assertRefused("from", () -> shuffle.reader(ATTEMPTS, -1, 4, Task.NONE));
        assertRefused("to", () -> shuffle.reader(ATTEMPTS, 0, 5, Task.NONE));
        assertRefused("task", () -> shuffle.reader(ATTEMPTS, 0, 4, null));
        assertRefused("attempts", () -> shuffle.findLost(null, Task.NONE));
        assertRefused("task", () -> shuffle.findLost(ATTEMPTS, null));
        assertRefused("finishedMaps", () -> shuffle.reportProgress(-1));
        assertRefused("finishedMaps", () -> shuffle.reportProgress(3));
    }

    @Test
    void aWritersArgumentsAreChecked() {
        try (Writer writer = shuffle.writer(0, ATTEMPT, 1 << 20, Task.NONE)) {
            assertRefused("partition", () -> writer.write(4, new byte[2], 0, 2));
            assertRefused("record", () -> writer.write(0, null, 0, 0));
            assertRefused("offset", () -> writer.write(0, new byte[2], -1, 1));
            assertRefused("length", () -> writer.write(0, new byte[2], 1, 2));
            assertRefused("length", () -> writer.write(0, new byte[2], 1, -1));
        }
    }

    @Test
    void anAttemptHasOneWriter() {
        shuffle.writer(0, ATTEMPT, 1 << 20, Task.NONE).close();
        assertRefused("new id", () -> shuffle.writer(0, ATTEMPT, 1 << 20, Task.NONE));
    }

    @Test
    void cancellingEndsAnOpening() throws IOException {
        assertCancellable(task -> client.openShuffle("s", task));
    }

    @Test
    void cancellingEndsARevive() throws IOException {
        assertCancellable(task -> shuffle.writer(0, ATTEMPT, 1 << 20, task).finish());
    }

    @Test
    void cancellingEndsARead() throws IOException {
        assertCancellable(task -> shuffle.reader(ATTEMPTS, 0, 4, task).next());
    }

    @Test
    void cancellingEndsASearchForLosses() throws IOException {
        assertCancellable(task -> shuffle.findLost(ATTEMPTS, task));
    }

    @Test
    void cancellingEndsTheCheckAfterARead() throws IOException {
        assertCancellable(task -> shuffle.reader(ATTEMPTS, 4, 4, task).next());
    }

    @Test
    void anEngineThatChoosesWinnersEndsAReadWithoutTheMaster() {
        Task engine = new Task() {
            @Override
            public boolean choosesWinners() {
                return true;
            }
        };
        assertFalse(shuffle.reader(ATTEMPTS, 4, 4, engine).next());
    }

    @Test
    void closingAReaderEndsItsWait() throws IOException {
        Reader reader = shuffle.reader(ATTEMPTS, 0, 4, Task.NONE);
        assertEquals(Code.CLOSED, ((ShoalException) failureOf(reader::next, reader::close)).code());
    }

    private void assertCancellable(Consumer<Task> call) throws IOException {
        var cancelled = new AtomicBoolean();
        Task task = new Task() {
            @Override
            public void checkCancelled() {
                if (cancelled.get()) throw new CancellationException();
            }
        };
        Throwable failure = failureOf(() -> call.accept(task), () -> cancelled.set(true));
        assertEquals(CancellationException.class, failure.getClass());
    }

    /** Runs {@code end} once the call has begun to talk to the master. */
    private Throwable failureOf(Runnable call, Runnable end) throws IOException {
        var work = CompletableFuture.runAsync(call);
        try (Socket caller = master.accept()) {
            assertTrue(caller.getInputStream().read() >= 0);
            end.run();
            return assertThrows(ExecutionException.class, work::get).getCause();
        }
    }

    private static String assertRefused(String argument, Executable call) {
        ShoalException refusal = assertThrows(ShoalException.class, call);
        assertEquals(Code.INVALID_ARGUMENT, refusal.code());
        assertTrue(refusal.getMessage().contains(argument), refusal.getMessage());
        return refusal.getMessage();
    }
}
