package io.shoal.tez.write;

import java.util.List;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.OutputContext;
import org.apache.tez.runtime.library.output.UnorderedPartitionedKVOutput;

/** Tez's own unordered output, whose file then goes to Shoal. */
public final class ShoalUnorderedOutput extends UnorderedPartitionedKVOutput {
    private OutputPusher pusher;

    public ShoalUnorderedOutput(OutputContext context, int partitions) {
        super(context, partitions);
    }

    @Override
    public synchronized List<Event> initialize() throws Exception {
        pusher = new OutputPusher(getContext());
        return super.initialize();
    }

    @Override
    public synchronized List<Event> close() throws Exception {
        return pusher.push(super.close());
    }
}
