package io.shoal.client.read;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.ImmutableList;
import io.shoal.client.AttemptId;
import io.shoal.client.wire.Limits;
import java.util.List;

/** Recent sets of one shuffle's attempts. Most of its readers name the same, so it is built and sent just once. */
public final class AttemptSets {
    private final Cache<List<AttemptId>, Attempts> recent = CacheBuilder.newBuilder()
            .maximumSize(4)
            .concurrencyLevel(1)
            .softValues()
            .build();

    public Attempts of(List<AttemptId> attempts) {
        Limits.check(
                "the number of attempts", Limits.required("attempts", attempts).size(), 0, Limits.MAX_MAPS);
        for (AttemptId attempt : attempts) Limits.required("an attempt", attempt);
        return recent.asMap().computeIfAbsent(ImmutableList.copyOf(attempts), Attempts::new);
    }
}
