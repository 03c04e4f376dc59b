package io.shoal.client.read;

import com.google.common.collect.ImmutableList;
import io.shoal.client.AttemptId;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.RunningClock;
import io.shoal.client.net.Waiting;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.settings.Keys;
import io.shoal.protocol.MasterGrpc;
import io.shoal.protocol.WatchShuffleReply;
import io.shoal.protocol.WatchShuffleRequest;
import io.shoal.protocol.Winner;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Follows the master's log of winners. */
public final class Winners {
    private static final int POLL_MS = 10_000;

    private Winners() {}

    public static List<AttemptId> await(ShuffleView view) {
        Duration timeout = view.session().settings().get(Keys.WINNER_TIMEOUT);
        Map<Integer, AttemptId> winners = new TreeMap<>();
        var request = WatchShuffleRequest.newBuilder().setShuffle(view.id()).setLayoutVersion(view.version());
        long deadline = RunningClock.now() + timeout.toMillis();
        while (true) {
            WatchShuffleReply reply = view.session()
                    .master()
                    .callSlow(
                            MasterGrpc.getWatchShuffleMethod(),
                            request.build(),
                            Duration.ofMillis(request.getWaitMs()));
            for (Winner winner : reply.getWinnersList()) {
                if (winner.getLost()) winners.remove(winner.getMap());
                else winners.put(winner.getMap(), AttemptId.parse(winner.getAttempt()));
                deadline = RunningClock.now() + timeout.toMillis();
            }
            if (!reply.getMore() && reply.hasMaps() && winners.size() == reply.getMaps())
                return ImmutableList.copyOf(winners.values());
            long leftMs = Math.max(0, deadline - RunningClock.now());
            if (leftMs == 0 && !reply.getMore()) {
                String stuck =
                        "no further map of shuffle " + view.id() + " has committed in " + Waiting.seconds(timeout);
                throw new ShoalException(Code.MAPS_PENDING, stuck + " (rss.stage.end.timeout)");
            }
            request.setWinnersFrom(request.getWinnersFrom() + reply.getWinnersCount())
                    .setSealed(reply.hasMaps())
                    .setWaitMs((int) Math.min(leftMs, POLL_MS));
        }
    }
}
