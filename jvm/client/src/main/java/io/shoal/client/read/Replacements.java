package io.shoal.client.read;

import com.google.common.collect.ImmutableList;
import io.shoal.client.AttemptId;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.MasterClient;
import io.shoal.client.session.ShuffleView;
import io.shoal.protocol.MasterGrpc;
import io.shoal.protocol.WatchShuffleReply;
import io.shoal.protocol.WatchShuffleRequest;
import io.shoal.protocol.Winner;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * The master's former winners whose maps now have other output. They come from its log, and not from the generation in
 * which a read began, because a reader may have got its winners long ago or from another process.
 */
public final class Replacements {
    private record Known(int generation, List<Winner> replaced) {}

    private final ShuffleView view;
    private volatile Known known = new Known(0, ImmutableList.of());

    public Replacements(ShuffleView view) {
        this.view = view;
    }

    /** Returns only if the master says that none of these attempts was replaced. */
    void confirmNone(Attempts attempts, Runnable check) {
        MasterClient master = view.session().master().checking(check);
        Known current = known;
        if (watch(master, Integer.MAX_VALUE).getGeneration() != current.generation) {
            current = readLog(master);
            known = current;
        }
        for (Winner former : current.replaced) {
            if (attempts.indexOf(AttemptId.parse(former.getAttempt())) < 0) continue;
            throw new ShoalException(
                    Code.UNAVAILABLE,
                    String.format(
                            Locale.ROOT,
                            "map %d of shuffle %s was lost, and replaced by different output: get the winners again, and read from the start",
                            former.getMap(),
                            view.id()));
        }
    }

    private Known readLog(MasterClient master) {
        List<Winner> log = new ArrayList<>();
        WatchShuffleReply page;
        do {
            page = watch(master, log.size());
            log.addAll(page.getWinnersList());
        } while (page.getMore());
        Map<Integer, String> fingerprints = new HashMap<>();
        for (Winner entry : log) fingerprints.put(entry.getMap(), entry.getFingerprint());
        log.removeIf(entry -> entry.getFingerprint().equals(fingerprints.get(entry.getMap())));
        return new Known(page.getGeneration(), ImmutableList.copyOf(log));
    }

    private WatchShuffleReply watch(MasterClient master, int winnersFrom) {
        var request = WatchShuffleRequest.newBuilder()
                .setShuffle(view.id())
                .setWinnersFrom(winnersFrom)
                .setLayoutVersion(view.version());
        return master.call(MasterGrpc.getWatchShuffleMethod(), request.build());
    }
}
