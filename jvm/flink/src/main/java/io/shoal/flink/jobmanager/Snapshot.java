package io.shoal.flink.jobmanager;

import io.shoal.client.AttemptId;
import io.shoal.flink.common.Layout;
import java.io.Serializable;
import java.util.HashMap;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.jobgraph.IntermediateDataSetID;
import org.apache.flink.runtime.shuffle.ShuffleMasterSnapshot;

/** What the next JobManager needs in order to find jobs' partitions. It goes to Flink's storage, so it has no credential. */
final class Snapshot implements ShuffleMasterSnapshot {
    private static final long serialVersionUID = 1;

    final SavedJob[] jobs;
    final ShuffleMasterSnapshot flinks;

    Snapshot(SavedJob[] jobs, ShuffleMasterSnapshot flinks) {
        this.jobs = jobs;
        this.flinks = flinks;
    }

    static final class SavedJob implements Serializable {
        private static final long serialVersionUID = 1;

        final JobID id;
        final String application;
        final SavedShuffle[] shuffles;

        SavedJob(JobID id, String application, SavedShuffle[] shuffles) {
            this.id = id;
            this.application = application;
            this.shuffles = shuffles;
        }
    }

    static final class SavedShuffle implements Serializable {
        private static final long serialVersionUID = 1;

        final String id;
        final IntermediateDataSetID result;
        final Layout layout;
        final HashMap<ResultPartitionID, AttemptId> attempts;

        SavedShuffle(
                String id,
                IntermediateDataSetID result,
                Layout layout,
                HashMap<ResultPartitionID, AttemptId> attempts) {
            this.id = id;
            this.result = result;
            this.layout = layout;
            this.attempts = attempts;
        }
    }

    @Override
    public boolean isIncremental() {
        return flinks.isIncremental();
    }
}
