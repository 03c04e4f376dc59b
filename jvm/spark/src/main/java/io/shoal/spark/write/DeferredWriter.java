package io.shoal.spark.write;

import io.shoal.client.Shuffle;
import io.shoal.client.net.Waiting;
import io.shoal.spark.common.SparkApi;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.function.Function;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.ShuffleWriter;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/**
 * Serves an executor's first maps of a stage. To learn where they go takes calls to the driver and the master, which
 * run while the task works on its first record. In a query of many small stages, those calls are Shoal's main cost.
 */
public final class DeferredWriter<K, V> extends ShuffleWriter<K, V> {
    private final FutureTask<Optional<Shuffle>> lookUp;
    private final Function<Optional<Shuffle>, ShuffleWriter<K, V>> writerFor;
    private ShuffleWriter<K, V> writer;

    /** {@code lookUp} must have a deadline, and must end when the task is cancelled. */
    public DeferredWriter(
            Callable<Optional<Shuffle>> lookUp, Function<Optional<Shuffle>, ShuffleWriter<K, V>> writerFor) {
        this.lookUp = new FutureTask<>(lookUp);
        this.writerFor = writerFor;
        Waiting.startThread("shoal-look-up", this.lookUp);
    }

    @Override
    public void write(Iterator<Product2<K, V>> records) throws IOException {
        records.hasNext();
        try {
            writer = writerFor.apply(lookUp.get());
        } catch (ExecutionException failure) {
            throw SparkApi.rethrow(failure.getCause());
        } catch (InterruptedException interruption) {
            throw Waiting.interrupted(interruption);
        }
        writer.write(records);
    }

    @Override
    public Option<MapStatus> stop(boolean success) {
        lookUp.cancel(true);
        return writer == null ? Option.empty() : writer.stop(success);
    }

    @Override
    public long[] getPartitionLengths() {
        return writer.getPartitionLengths();
    }
}
