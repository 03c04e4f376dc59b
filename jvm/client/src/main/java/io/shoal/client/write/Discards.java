package io.shoal.client.write;

import io.shoal.client.AttemptId;
import io.shoal.client.net.Waiting;
import io.shoal.client.session.Session;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.wire.Frame;
import io.shoal.protocol.Discard;
import io.shoal.protocol.Endpoint;
import io.shoal.protocol.Location;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Tells workers of attempts that will never be read. */
public final class Discards {
    private Discards() {}

    /** Other processes wrote these attempts, so every worker of the shuffle is told. */
    public static void send(ShuffleView view, List<AttemptId> attempts) {
        view.tryRefresh(Waiting.NO_CHECK);
        Map<String, Endpoint> byIncarnation = new HashMap<>();
        for (int range = 0; range <= view.rangeOf(view.shape().getPartitions() - 1); range++) {
            for (Location location : view.locationsOf(range))
                for (Endpoint copy : location.getCopiesList()) byIncarnation.put(copy.getIncarnation(), copy);
        }
        for (AttemptId attempt : attempts) send(view.session(), view.id(), attempt.toString(), byIncarnation.values());
    }

    static void send(Session session, String shuffle, String attempt, Collection<Endpoint> workers) {
        if (session.connections().isClosed()) return;
        Discard discard =
                Discard.newBuilder().setShuffle(shuffle).setAttempt(attempt).build();
        for (Endpoint worker : workers) session.connections().forPush(worker, 0).tell(Frame.DISCARD, discard);
    }
}
