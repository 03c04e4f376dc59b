package io.shoal.client;

import java.util.Optional;

/** A reason for an engine to use its own shuffle in place of Shoal. */
public enum FallbackCause {
    UNREACHABLE,
    /** There are no workers, or they are full. */
    NO_CAPACITY,
    /** A quota is used up, or the shuffle is past one of Shoal's limits. */
    OVER_LIMIT;

    /** Gives none for a failure that a person must put right, such as a refused credential. */
    public static Optional<FallbackCause> of(ShoalException failure) {
        return switch (failure.code()) {
            case UNAVAILABLE, TIMEOUT -> Optional.of(UNREACHABLE);
            case NO_CAPACITY -> Optional.of(NO_CAPACITY);
            case LIMIT_EXCEEDED -> Optional.of(OVER_LIMIT);
            default -> Optional.empty();
        };
    }
}
