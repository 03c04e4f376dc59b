package io.shoal.client.write;

import io.shoal.client.AttemptId;
import io.shoal.client.Envelope;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Task;
import io.shoal.client.Writer;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Keys.WriterMode;
import io.shoal.client.settings.Settings;
import io.shoal.client.wire.Batch;
import io.shoal.client.wire.Codec;
import io.shoal.client.wire.Limits;
import io.shoal.protocol.CommitRequest;
import io.shoal.protocol.HeavyKey;
import io.shoal.protocol.Manifest;
import io.shoal.protocol.MasterGrpc;
import java.util.List;
import java.util.Optional;

/** Assembles one attempt's path: collector, encoder, pusher. */
public final class AttemptWriter implements Writer {
    private enum State {
        OPEN,
        /** A writer is in this state during a call too, so that one that throws halfway leaves nothing to finish. */
        ENDED,
        FINISHED
    }

    private final ShuffleView view;
    private final int map;
    private final AttemptId attempt;
    private final Task task;
    private final MemoryBudget queueMemory;
    private final MemoryBudget collectorMemory;
    private final Tallies tallies;
    private final Pusher pusher;
    private final BatchEncoder encoder;
    private final Collector collector;
    private final KeySketch keys = new KeySketch();
    private final boolean reportsKeys;
    private State state = State.OPEN;

    public AttemptWriter(ShuffleView view, int map, AttemptId attempt, long memoryBytes, Task task) {
        this.task = task;
        this.view = view;
        this.map = map;
        this.attempt = attempt;
        Settings settings = view.session().settings();
        Optional<Envelope> envelope = task.envelope();
        // Manifests are not encrypted, so they must not give away what the envelope hides.
        reportsKeys = settings.get(Keys.REPORT_KEYS) && !envelope.isPresent();
        int maxBytes = Limits.MAX_BATCH_BYTES - (envelope.isPresent() ? Envelope.MAX_OVERHEAD_BYTES : 0);
        int batchBytes = (int) Math.min(settings.get(Keys.BATCH_BYTES), maxBytes);
        int partitions = view.shape().getPartitions();

        long queueBytes = Math.min((long) settings.get(Keys.QUEUE_CAPACITY) * batchBytes, memoryBytes / 4);
        queueMemory = new MemoryBudget(task, queueBytes);
        collectorMemory = new MemoryBudget(task, memoryBytes - queueBytes);
        tallies = new Tallies(partitions);
        pusher = new Pusher(view, attempt, queueMemory, task);
        Codec codec = Codec.forWriting(view.shape().getCodec());
        var options =
                new BatchEncoder.Options(attempt, map, codec, view.session().zstd(), batchBytes, envelope);
        encoder = new BatchEncoder(options, tallies, (partition, number, batch) -> {
            task.moved(batch.length - Batch.HEADER_BYTES, number == 0);
            pusher.enqueue(view.rangeOf(partition), batch);
        });

        WriterMode mode = settings.get(Keys.WRITER_MODE);
        boolean hash =
                mode == WriterMode.AUTO ? (long) partitions * batchBytes <= memoryBytes / 2 : mode == WriterMode.HASH;
        collector = hash
                ? new HashCollector(encoder, collectorMemory, view.session().spares())
                : new SortCollector(encoder, collectorMemory, view.session().spares());
    }

    @Override
    public void write(int partition, byte[] record, int offset, int length) {
        Limits.check("partition", partition, 0, tallies.partitions() - 1);
        Limits.check("offset", offset, 0, Limits.required("record", record).length);
        Limits.check("length", length, 0, record.length - offset);
        if (length > Limits.MAX_RECORD_BYTES) {
            throw new ShoalException(
                    Code.LIMIT_EXCEEDED,
                    "a record has " + length + " bytes, and the limit is " + Limits.MAX_RECORD_BYTES);
        }
        begin();
        collector.write(partition, record, offset, length);
        state = State.OPEN;
    }

    @Override
    public void countRow(int partition) {
        Limits.check("partition", partition, 0, tallies.partitions() - 1);
        tallies.of(partition).rows++;
    }

    @Override
    public void countKey(int partition, Object key) {
        if (reportsKeys) keys.count(partition, key);
    }

    @Override
    public void spill() {
        begin();
        collector.flush();
        pusher.drain();
        releaseMemory();
        state = State.OPEN;
    }

    @Override
    public long[] finish() {
        if (state != State.FINISHED) {
            begin();
            collector.flush();
            pusher.drain();
            List<HeavyKey> heaviest = keys.heaviest();
            // Every range gets a manifest, since to a reader no manifest never means empty.
            for (int range = 0; range < pusher.ranges(); range++) {
                Manifest.Builder manifest =
                        tallies.manifest(range * view.shape().getRangeSize(), view.endOf(range));
                for (HeavyKey key : heaviest) {
                    if (view.rangeOf(key.getPartition()) == range) manifest.addKeys(key);
                }
                pusher.enqueue(
                        range,
                        encoder.encodeManifest(
                                manifest.addAllStreams(pusher.lengths(range)).build()));
            }
            pusher.drain();
            releaseMemory();
            state = State.FINISHED;
        }
        return tallies.storedBytes();
    }

    @Override
    public boolean commit(boolean allowChange) {
        finish();
        var request = CommitRequest.newBuilder()
                .setShuffle(view.id())
                .setMap(map)
                .setAttempt(attempt.toString())
                .setFingerprint(tallies.fingerprint())
                .setAllowChange(allowChange);
        boolean won = view.session()
                .master()
                .checking(task::checkCancelled)
                .call(MasterGrpc.getCommitMethod(), request.build())
                .getWon();
        if (!won) pusher.discard();
        return won;
    }

    @Override
    public void close() {
        if (state != State.FINISHED) discard();
    }

    @Override
    public void discard() {
        state = State.ENDED;
        releaseMemory();
        pusher.discard();
    }

    private void begin() {
        if (state != State.OPEN) {
            throw new ShoalException(
                    Code.CLOSED, "this attempt at map " + map + " of shuffle " + view.id() + " has ended");
        }
        state = State.ENDED;
    }

    private void releaseMemory() {
        collectorMemory.release();
        queueMemory.release();
    }
}
