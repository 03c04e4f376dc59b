package io.shoal.client;

/**
 * Exactly the records of some attempts: partition by partition, and each attempt's in the order of writing. It is for
 * one thread, but any thread may close it.
 */
public interface Reader extends AutoCloseable {
    /**
     * Moves to the next record, which replaces the bytes of the last. Gives false only when all have been read.
     *
     * @throws DataLostException if some of the attempts must be run again
     * @throws ShoalException with {@code UNAVAILABLE} in place of the end, if the master has replaced one of the attempts
     *     by different output or cannot be asked. What was read is then void
     */
    boolean next();

    int partition();

    int map();

    /** Holds the record, in {@link #length} bytes from {@link #offset}. */
    byte[] array();

    int offset();

    int length();

    @Override
    void close();
}
