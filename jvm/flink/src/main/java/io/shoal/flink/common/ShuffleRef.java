package io.shoal.flink.common;

import java.io.Serializable;
import org.apache.flink.api.common.JobID;

/** What a TaskManager needs in order to use a shuffle. */
public final class ShuffleRef implements Serializable {
    private static final long serialVersionUID = 1;

    private final JobID job;
    private final String id;
    private final String handle;
    private final String masters;
    private final Layout layout;

    public ShuffleRef(JobID job, String id, String handle, String masters, Layout layout) {
        this.job = job;
        this.id = id;
        this.handle = handle;
        this.masters = masters;
        this.layout = layout;
    }

    public JobID job() {
        return job;
    }

    public String id() {
        return id;
    }

    /** It may hold the application's credential. */
    public String handle() {
        return handle;
    }

    /** Names every master that the JobManager has heard of. */
    public String masters() {
        return masters;
    }

    public Layout layout() {
        return layout;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof ShuffleRef that && id.equals(that.id);
    }

    @Override
    public int hashCode() {
        return id.hashCode();
    }

    @Override
    public String toString() {
        return "Shoal's shuffle " + id;
    }
}
