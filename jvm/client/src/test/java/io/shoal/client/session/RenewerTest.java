package io.shoal.client.session;

import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.common.util.concurrent.Uninterruptibles;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.util.Optional;
import java.util.concurrent.SynchronousQueue;
import java.util.function.LongSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(30)
class RenewerTest {
    private final SynchronousQueue<LongSupplier> answers = new SynchronousQueue<>();

    @Test
    void renewalsOutlastEveryFailureButTheApplicationsEnd() throws InterruptedException {
        try (var lease = new Renewer(
                "lease", 1, () -> Uninterruptibles.takeUninterruptibly(answers).getAsLong())) {
            answers.put(() -> {
                throw new OutOfMemoryError("a full heap");
            });
            awaitFailure(lease, Code.INTERNAL);
            answers.put(() -> 1);
            awaitFailure(lease, null);
            answers.put(refusal(Code.UNAVAILABLE, "no master"));
            awaitFailure(lease, Code.UNAVAILABLE);
            answers.put(refusal(Code.NOT_FOUND, "it has expired"));
            awaitFailure(lease, Code.NOT_FOUND);

            String message = lease.failure().orElseThrow().getMessage();
            assertTrue(message.matches(".*it has expired.*no master"), message);
        }
    }

    private static LongSupplier refusal(Code code, String message) {
        return () -> {
            throw new ShoalException(code, message);
        };
    }

    private static void awaitFailure(Renewer lease, Code code) throws InterruptedException {
        while (!lease.failure().map(ShoalException::code).equals(Optional.ofNullable(code))) Thread.sleep(1);
    }
}
