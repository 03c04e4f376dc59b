package io.shoal.client.read;

import com.google.common.collect.ImmutableList;
import com.google.protobuf.MessageLite;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.DataConnection;
import io.shoal.client.net.Reply;
import io.shoal.client.read.CopyWalk.Source;
import io.shoal.client.settings.Keys;
import io.shoal.client.wire.Batch;
import io.shoal.client.wire.BundleReader;
import io.shoal.client.wire.Frame;
import io.shoal.protocol.Chunk;
import io.shoal.protocol.CursorRequest;
import io.shoal.protocol.Fetch;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.Future;

/** One fetch from one copy: its checked batches, with some chunks asked for before they are needed. */
final class Cursor implements AutoCloseable {
    private final Reading reading;
    private final DataConnection connection;
    private final CursorRequest name;
    private final int range;
    private final int ahead;
    private final Queue<Future<Reply<Chunk>>> asked = new ArrayDeque<>();
    private Reply<Chunk> chunk;
    private BundleReader bundle;
    private int at;
    private Batch head;
    private volatile boolean ended;

    /** The {@code cursors} of one read share how far it asks ahead. */
    Cursor(Reading reading, Source source, Fetch.Builder starts, int from, int to, int cursors) {
        this.reading = reading;
        connection = source.connection();
        name = CursorRequest.newBuilder().setCursor(connection.nextId()).build();
        range = source.key().getRange();
        ahead = Math.max(1, 2 * reading.view().session().settings().get(Keys.FETCHES_IN_FLIGHT) / cursors);
        Fetch.Builder fetch = starts.setKey(source.key())
                .setAttempts(reading.attempts().nameFor(source.endpoint()))
                .setPartitions(Manifests.span(from, to));
        ask(Frame.FETCH, fetch.setCursor(name.getCursor()).setBundles(true).build());
    }

    /** Gives the batch that comes next, or null at the end. Those before it may be overwritten. */
    Batch peek() {
        if (head == null) head = next();
        return head;
    }

    void skip() {
        head = null;
    }

    private Batch next() {
        while (chunk == null || at == chunk.payloadBytes()) {
            recycle();
            if (ended) return null;
            chunk = reading.await(asked.remove());
            at = 0;
            bundle = chunk.message().getBundle()
                    ? new BundleReader(
                            chunk.payload(),
                            chunk.payloadBytes(),
                            reading.attempts().list())
                    : null;
            if (chunk.message().getLast()) ended = true;
            while (!ended && asked.size() < ahead) ask(Frame.NEXT, name);
        }
        Batch batch = bundle == null ? Batch.decode(chunk.payload(), at, chunk.payloadBytes()) : bundle.next();
        if (batch == null) {
            reading.view().reportDamage(range, reading.check());
            throw new ShoalException(Code.UNAVAILABLE, "a batch failed its checksum");
        }
        at = batch.offset() + batch.length();
        return batch;
    }

    /** Only the reading thread may call this, since it alone knows that the last batch is no longer in use. */
    void recycle() {
        if (chunk != null) reading.view().session().spares().give(chunk.payload());
        chunk = null;
    }

    @Override
    public void close() {
        if (!ended) connection.tell(Frame.CLOSE_CURSOR, name);
        ended = true;
    }

    private void ask(int type, MessageLite request) {
        asked.add(connection.request(type, request, ImmutableList.of(), Chunk.parser(), reading.timeout()));
    }
}
