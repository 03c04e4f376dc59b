package io.shoal.spark.driver;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class GcTriggerTest {
    private final List<Integer> collectedAt = new ArrayList<>();
    private int alive;
    private int nowMs;

    private void makeShuffles(int count, boolean released) {
        var gc = new GcTrigger(
                () -> {
                    collectedAt.add(alive);
                    if (released) alive = 0;
                },
                () -> 0);
        for (int made = 0; made < count; made++) {
            alive++;
            gc.observe(alive);
        }
    }

    @Test
    void unusedShufflesNeverPileUp() {
        makeShuffles(350, true);
        assertEquals(List.of(100, 101, 101), collectedAt);
    }

    @Test
    void endlessRequestsTakeATenthOfTheTime() {
        var gc = new GcTrigger(
                () -> {
                    collectedAt.add(nowMs);
                    nowMs += 500;
                },
                () -> nowMs);
        for (; nowMs < 12_000; nowMs += 100) {
            gc.request();
            gc.observe(1);
        }
        assertEquals(List.of(0, 5000, 10_000), collectedAt);
    }

    @Test
    void shufflesInUseCauseFewCollections() {
        makeShuffles(1000, false);
        assertEquals(List.of(100, 200, 400, 800), collectedAt);
    }
}
