package io.shoal.tez.common;

import com.google.common.collect.ImmutableList;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalDirAllocator;
import org.apache.hadoop.fs.Path;
import org.apache.tez.common.TezRuntimeFrameworkConfigs;
import org.apache.tez.runtime.library.common.Constants;
import org.apache.tez.runtime.library.common.shuffle.ShuffleUtils;
import org.apache.tez.runtime.library.common.sort.impl.TezSpillRecord;

/** The two files in which Tez keeps an output on a node: its partitions one after another, and their index. */
public final class OutputFiles {
    private final LocalDirAllocator directories = new LocalDirAllocator(TezRuntimeFrameworkConfigs.LOCAL_DIRS);
    private final Configuration conf;
    private final String data;
    private final String index;

    public OutputFiles(Configuration conf, int dag, String name) {
        this.conf = conf;
        String dagFolder = ShuffleUtils.isTezShuffleHandler(conf) ? Constants.DAG_PREFIX + dag + "/" : "";
        data = dagFolder + Constants.TEZ_RUNTIME_TASK_OUTPUT_DIR + "/" + name + "/"
                + Constants.TEZ_RUNTIME_TASK_OUTPUT_FILENAME_STRING;
        index = data + Constants.TEZ_RUNTIME_TASK_OUTPUT_INDEX_SUFFIX_STRING;
    }

    public File findData() throws IOException {
        return fileOf(directories.getLocalPathToRead(data, conf));
    }

    public TezSpillRecord readIndex() throws IOException {
        return new TezSpillRecord(
                directories.getLocalPathToRead(index, conf),
                FileSystem.getLocal(conf).getRaw());
    }

    public OutputStream createData() throws IOException {
        return Files.newOutputStream(
                fileOf(directories.getLocalPathForWrite(data, conf)).toPath());
    }

    public void writeIndex(TezSpillRecord partitions) throws IOException {
        partitions.writeToFile(
                directories.getLocalPathForWrite(index, conf),
                conf,
                FileSystem.getLocal(conf).getRaw());
    }

    public void delete() throws IOException {
        for (String name : ImmutableList.of(data, index)) {
            for (Path path : directories.getAllLocalPathsToRead(name, conf))
                Files.deleteIfExists(fileOf(path).toPath());
        }
    }

    private static File fileOf(Path path) {
        return new File(path.toUri().getPath());
    }
}
