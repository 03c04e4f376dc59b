package io.shoal.flink.jobmanager;

import java.lang.reflect.InvocationTargetException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.shuffle.NettyShuffleMaster;
import org.apache.flink.runtime.shuffle.ShuffleMaster;
import org.apache.flink.runtime.shuffle.ShuffleMasterSnapshot;
import org.apache.flink.runtime.shuffle.ShuffleMasterSnapshotContext;
import org.apache.flink.util.ExceptionUtils;

/** The snapshots that Flink 2 takes of its own master, for hybrid partitions. Flink 1.20 lacks these methods. */
record NettySnapshots(NettyShuffleMaster netty) {
    CompletableFuture<ShuffleMasterSnapshot> ofJob(ShuffleMasterSnapshotContext context, JobID job) {
        var taken = new CompletableFuture<ShuffleMasterSnapshot>();
        call(
                "snapshotState",
                new Class<?>[] {CompletableFuture.class, ShuffleMasterSnapshotContext.class, JobID.class},
                taken,
                context,
                job);
        return taken;
    }

    void restoreJob(List<ShuffleMasterSnapshot> snapshots, JobID job) {
        call("restoreState", new Class<?>[] {List.class, JobID.class}, snapshots, job);
    }

    void ofCluster(CompletableFuture<ShuffleMasterSnapshot> taken) {
        call("snapshotState", new Class<?>[] {CompletableFuture.class}, taken);
    }

    void restoreCluster(ShuffleMasterSnapshot snapshot) {
        call("restoreState", new Class<?>[] {ShuffleMasterSnapshot.class}, snapshot);
    }

    private void call(String name, Class<?>[] types, Object... arguments) {
        try {
            ShuffleMaster.class.getMethod(name, types).invoke(netty, arguments);
        } catch (InvocationTargetException thrown) {
            ExceptionUtils.rethrow(thrown.getCause());
        } catch (ReflectiveOperationException missing) {
            throw new IllegalStateException("This release of Flink lacks ShuffleMaster." + name, missing);
        }
    }
}
