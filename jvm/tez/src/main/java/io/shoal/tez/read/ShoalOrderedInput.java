package io.shoal.tez.read;

import java.io.IOException;
import java.util.List;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.InputContext;
import org.apache.tez.runtime.library.input.OrderedGroupedKVInput;

/** Tez's own ordered input, which hears of each output in Shoal once that is on this node's disk. */
public final class ShoalOrderedInput extends OrderedGroupedKVInput {
    private volatile InputFetcher fetcher;

    public ShoalOrderedInput(InputContext context, int sources) {
        super(context, sources);
    }

    @Override
    public synchronized List<Event> initialize() throws IOException {
        fetcher = new InputFetcher(getContext(), super::handleEvents);
        return super.initialize();
    }

    @Override
    public void handleEvents(List<Event> events) {
        fetcher.add(events);
    }

    /** The fetcher may be waiting for this input's lock, so it is stopped without that. */
    @Override
    public List<Event> close() throws IOException {
        fetcher.stop();
        try {
            return super.close();
        } finally {
            fetcher.deleteFiles();
        }
    }
}
