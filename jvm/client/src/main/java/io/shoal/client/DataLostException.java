package io.shoal.client;

import com.google.common.collect.ImmutableList;
import java.util.List;

/** The master has found that every copy of some output of these attempts is gone. */
public final class DataLostException extends ShoalException {
    private static final long serialVersionUID = 1;

    private final AttemptId[] attempts;

    public DataLostException(String shuffle, List<AttemptId> attempts) {
        super(Code.DATA_LOST, "shuffle " + shuffle + " has lost the output of " + attempts.size() + " of its maps");
        this.attempts = attempts.toArray(new AttemptId[0]);
    }

    public List<AttemptId> attempts() {
        return ImmutableList.copyOf(attempts);
    }
}
