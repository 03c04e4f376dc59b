package io.shoal.client.read;

import com.google.common.collect.ImmutableMap;
import io.shoal.client.net.Reply;
import io.shoal.client.read.CopyWalk.Source;
import io.shoal.protocol.Fetch;
import io.shoal.protocol.ManifestQuery;
import io.shoal.protocol.ManifestReply;
import java.util.concurrent.Future;

/**
 * A range's manifests and its first chunk, asked for together and before their turn. A small read would otherwise
 * spend most of its time on two round trips for each range. It is a guess at the copy that the read will choose.
 */
record Opening(Source source, Future<Reply<ManifestReply>> manifests, Cursor cursor) {
    /** Each request may carry the whole set of attempts, and a read of more has little to gain. */
    private static final int MAX_ATTEMPTS = 4096;

    /** Gives null where there is no good guess. */
    static Opening of(Reading reading, int range, int from, int to) {
        if (reading.attempts().size() > MAX_ATTEMPTS
                || reading.view().locationsOf(range).size() != 1) return null;
        var nearest = new CopyWalk(reading, range).oneOfEach(ImmutableMap.of());
        if (nearest.isEmpty()) return null;
        Source source = nearest.get(0);
        var manifests =
                Manifests.ask(reading, source, ManifestQuery.newBuilder().setPartitions(Manifests.span(from, to)));
        return new Opening(source, manifests, new Cursor(reading, source, Fetch.newBuilder(), from, to, 1));
    }

    boolean isAt(Source chosen) {
        return source.key().equals(chosen.key());
    }
}
