package io.shoal.it.faults;

import java.net.URI;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/** Local files as {@code plain:}, for checkpoints. Hadoop's own would start several processes in each micro-batch. */
public final class PlainFileSystem extends RawLocalFileSystem {
    @Override
    public URI getUri() {
        return URI.create("plain:///");
    }

    @Override
    public void setPermission(Path path, FsPermission permission) {
        // Without Hadoop's native library, this would run chmod.
    }
}
