package io.shoal.spark.common;

import io.shoal.client.Envelope;
import io.shoal.client.Task;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Optional;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializerManager;

/** What Spark lends to writers and readers alike. */
public class SparkTask implements Task {
    public record StageAttempt(int stageId, int number) {}

    private final TaskContext context;

    public SparkTask(TaskContext context) {
        this.context = context;
    }

    public StageAttempt stageAttempt() {
        return new StageAttempt(context.stageId(), context.stageAttemptNumber());
    }

    public int attemptNumber() {
        return context.attemptNumber();
    }

    @Override
    public boolean choosesWinners() {
        return true;
    }

    @Override
    public void checkCancelled() {
        context.killTaskIfInterrupted();
    }

    /** I/O encryption, with the key that only this application's processes have. */
    @Override
    public Optional<Envelope> envelope() {
        SerializerManager streams = SparkEnv.get().serializerManager();
        if (!streams.encryptionEnabled()) return Optional.empty();
        return Optional.of(new Envelope() {
            @Override
            public OutputStream wrap(OutputStream stored) {
                return streams.wrapForEncryption(stored);
            }

            @Override
            public InputStream unwrap(InputStream stored) {
                return streams.wrapForEncryption(stored);
            }
        });
    }
}
