package io.shoal.tez.write;

import java.io.IOException;
import java.util.List;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.OutputContext;
import org.apache.tez.runtime.library.output.OrderedPartitionedKVOutput;

/** Tez's own ordered output, whose file then goes to Shoal. */
public final class ShoalOrderedOutput extends OrderedPartitionedKVOutput {
    private OutputPusher pusher;

    public ShoalOrderedOutput(OutputContext context, int partitions) {
        super(context, partitions);
    }

    @Override
    public synchronized List<Event> initialize() throws IOException {
        pusher = new OutputPusher(getContext());
        return super.initialize();
    }

    @Override
    public synchronized List<Event> close() throws IOException {
        return pusher.push(super.close());
    }
}
