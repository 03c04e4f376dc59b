package io.shoal.it;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configuration;

/** Lets a test hold or fail an attempt at a step of its work. test/hadoop/support/script.ts is the other side. */
final class Script {
    private static final long PATIENCE_MS = 300_000;

    private Script() {}

    static void step(Configuration conf, String attempt, String place) throws IOException {
        Path folder = Paths.get(conf.get("script.folder"));
        String step = attempt + " " + place;
        Files.write(folder.resolve("reached " + step), new byte[0]);
        long deadline = System.currentTimeMillis() + PATIENCE_MS;
        while (Files.exists(folder.resolve("hold " + step))) {
            if (System.currentTimeMillis() > deadline) throw new IOException(step + " was never released");
            try {
                Thread.sleep(100);
            } catch (InterruptedException killed) {
                throw new InterruptedIOException(step + " was interrupted");
            }
        }
        if (Files.exists(folder.resolve("fail " + step))) throw new IOException("the test fails " + step);
    }
}
