package io.shoal.client;

import io.shoal.client.settings.Key;
import java.util.Optional;

/** When a shuffle goes through the engine's own shuffle in place of Shoal. */
public enum FallbackPolicy {
    AUTO,
    NEVER,
    ALWAYS;

    public static final Key<FallbackPolicy> KEY = Key.choice("fallback.policy", values(), "auto");

    /** Gives nothing if the failure must stay an error. */
    public Optional<FallbackCause> causeFor(ShoalException failure) {
        return this == NEVER ? Optional.empty() : FallbackCause.of(failure);
    }
}
