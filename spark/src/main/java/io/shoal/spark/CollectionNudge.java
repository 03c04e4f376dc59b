package io.shoal.spark;

/**
 * Spark releases a shuffle only when the driver's collector finds it unused, which can take half an hour, and a stream
 * makes one for each micro-batch. This asks for a collection when many have piled up. Where they are really in use,
 * the next one waits until their number has doubled.
 */
final class CollectionNudge {
    private static final int LEAST_GROWTH = 100;

    private final Runnable collect;
    /** The fewest that were alive since the last collection. */
    private int lowWater;

    CollectionNudge(Runnable collect) {
        this.collect = collect;
    }

    void observe(int aliveShuffles) {
        lowWater = Math.min(lowWater, aliveShuffles);
        if (aliveShuffles < lowWater + Math.max(lowWater, LEAST_GROWTH)) return;
        lowWater = aliveShuffles;
        collect.run();
    }
}
