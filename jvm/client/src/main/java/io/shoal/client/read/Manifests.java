package io.shoal.client.read;

import com.google.common.collect.ImmutableList;
import io.shoal.client.ShoalException;
import io.shoal.client.net.Reply;
import io.shoal.client.read.CopyWalk.Source;
import io.shoal.client.wire.Frame;
import io.shoal.protocol.Interval;
import io.shoal.protocol.ManifestQuery;
import io.shoal.protocol.ManifestReply;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.Future;

/** Learns how many batches to expect. */
final class Manifests {
    private Manifests() {}

    /**
     * Gathers answers about some partitions of one range until they cover every attempt's manifest once. The counters
     * may end before {@code to}. {@code opening}, if there is one, has asked the same already.
     */
    static Counters gather(Reading reading, int range, int from, int to, Opening opening) {
        Attempts attempts = reading.attempts();
        var walk = new CopyWalk(reading, range);
        var covered = new BitSet();
        List<ManifestReply> answers = new ArrayList<>();
        var query = ManifestQuery.newBuilder().setPartitions(span(from, to));
        for (boolean first = true; covered.nextClearBit(0) < attempts.size(); first = false) {
            Source source = walk.next();
            boolean asked = first && opening != null && opening.isAt(source);
            try {
                ManifestReply answer = reading.await(asked ? opening.manifests() : ask(reading, source, query))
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

    static Future<Reply<ManifestReply>> ask(Reading reading, Source source, ManifestQuery.Builder query) {
        query.setKey(source.key()).setAttempts(reading.attempts().nameFor(source.endpoint()));
        return source.connection()
                .request(Frame.MANIFESTS, query.build(), ImmutableList.of(), ManifestReply.parser(), reading.timeout());
    }

    static Interval span(int from, int to) {
        return Interval.newBuilder().setFrom(from).setTo(to).build();
    }
}
