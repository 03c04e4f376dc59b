package io.shoal.it;

import org.apache.hadoop.fs.LocalFileSystem;

/** A flush reaches its files, as on HDFS, so an application master's successor can read what that had recorded. */
public final class FlushingFileSystem extends LocalFileSystem {
    public FlushingFileSystem() {
        setWriteChecksum(false);
    }
}
