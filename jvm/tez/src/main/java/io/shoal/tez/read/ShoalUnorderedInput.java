package io.shoal.tez.read;

import java.util.List;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.InputContext;
import org.apache.tez.runtime.library.input.UnorderedKVInput;

/** Tez's own unordered input, which hears of each output in Shoal once that is on this node's disk. */
public final class ShoalUnorderedInput extends UnorderedKVInput {
    private volatile InputFetcher fetcher;

    public ShoalUnorderedInput(InputContext context, int sources) {
        super(context, sources);
    }

    @Override
    public synchronized List<Event> initialize() throws Exception {
        fetcher = new InputFetcher(getContext(), super::handleEvents);
        return super.initialize();
    }

    @Override
    public void handleEvents(List<Event> events) {
        fetcher.add(events);
    }

    /** The fetcher may be waiting for this input's lock, so it is stopped without that. */
    @Override
    public List<Event> close() throws Exception {
        fetcher.stop();
        try {
            return super.close();
        } finally {
            fetcher.deleteFiles();
        }
    }
}
