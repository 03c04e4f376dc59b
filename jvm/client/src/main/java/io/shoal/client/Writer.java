package io.shoal.client;

/** One attempt at one map, for use by one thread. Calls block while workers are behind. */
public interface Writer extends AutoCloseable {
    /** Copies the record, of up to 256 MiB. */
    void write(int partition, byte[] record, int offset, int length);

    /**
     * Counts one of the engine's rows, for operators to see in place of records, which may each hold many. Call it for
     * every row or for none.
     */
    void countRow(int partition);

    /** Counts a row's key towards the heaviest, if {@code rss.shuffle.reportKeys} is on and the task has no envelope. */
    void countKey(int partition, Object key);

    /** Pushes all that is buffered, and gives its memory back to the task. */
    void spill();

    /**
     * Returns when the workers hold the whole output, so that the engine may make this attempt a winner.
     *
     * @return the bytes stored for each partition, without framing, which are 0 only where it has no record
     */
    long[] finish();

    /**
     * Finishes, and lets the master judge: the first commit of a map wins.
     *
     * @param allowChange whether the rerun of a lost map may have other records than the lost one had
     */
    boolean commit(boolean allowChange);

    /** Abandons the attempt even if it has finished, for an engine that knows that it cannot win. */
    void discard();

    /** Abandons the attempt, unless it has finished. */
    @Override
    void close();
}
