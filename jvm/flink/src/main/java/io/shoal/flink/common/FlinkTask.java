package io.shoal.flink.common;

import io.shoal.client.FallbackPolicy;
import io.shoal.client.Task;

/** What every use of the client has in common: Flink picks the winners, and may have another shuffle at hand. */
public record FlinkTask(FallbackPolicy policy, Runnable cancellation) implements Task {
    @Override
    public void checkCancelled() {
        cancellation.run();
    }

    @Override
    public boolean waitsForRoom() {
        return policy == FallbackPolicy.NEVER;
    }

    @Override
    public boolean choosesWinners() {
        return true;
    }
}
