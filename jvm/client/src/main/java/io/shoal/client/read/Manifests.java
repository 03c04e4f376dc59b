package io.shoal.client.read;

import com.google.common.collect.ImmutableList;
import io.shoal.client.ShoalException;
import io.shoal.client.read.CopyWalk.Source;
import io.shoal.client.wire.Frame;
import io.shoal.protocol.Interval;
import io.shoal.protocol.ManifestQuery;
import io.shoal.protocol.ManifestReply;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/** Learns how many batches to expect. */
final class Manifests {
    private Manifests() {}

    /**
     * Gathers answers about some partitions of one range until they cover every attempt's manifest once. The counters
     * may end before {@code to}.
     */
    static Counters gather(Reading reading, int range, int from, int to) {
        Attempts attempts = reading.attempts();
        var walk = new CopyWalk(reading, range);
        var covered = new BitSet();
        List<ManifestReply> answers = new ArrayList<>();
        var query = ManifestQuery.newBuilder().setPartitions(span(from, to));
        while (covered.nextClearBit(0) < attempts.size()) {
            Source source = walk.next();
            query.setKey(source.key()).setAttempts(attempts.nameFor(source.endpoint()));
            try {
                ManifestReply answer = reading.await(source.connection()
                                .request(
                                        Frame.MANIFESTS,
                                        query.build(),
                                        ImmutableList.of(),
                                        ManifestReply.parser(),
                                        reading.timeout()))
                        .message();
                if (answer.getCoveredCount() == 0) continue;
                walk.advanced(source);
                answers.add(answer);
                for (Interval part : answer.getCoveredList()) covered.set(part.getFrom(), part.getTo());
                query.addAllSkip(answer.getCoveredList())
                        .setPartitions(span(from, Math.min(query.getPartitions().getTo(), answer.getTo())));
            } catch (ShoalException error) {
                walk.failed(source, error);
            }
        }
        return new Counters(
                answers, attempts.size(), from, query.getPartitions().getTo());
    }

    static Interval span(int from, int to) {
        return Interval.newBuilder().setFrom(from).setTo(to).build();
    }
}
