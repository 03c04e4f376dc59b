package io.shoal.client;

import java.util.Optional;

/** What an engine lends to one writer or reader, and hears from it. It is called on the thread that uses them. */
public interface Task {
    /** This task is for a caller that keeps no accounts. */
    Task NONE = new Task() {};

    /** Gives how much of the memory is granted. A writer that gets less pushes what it has. */
    default long acquireMemory(long bytes) {
        return bytes;
    }

    default void releaseMemory(long bytes) {}

    /**
     * A batch was made or taken. Its bytes leave out the framing, which depends on the worker. {@code first} marks the
     * first of an attempt in a partition.
     */
    default void moved(int bytes, boolean first) {}

    /** Time that was spent on the network, not on the task's own work. */
    default void waited(long nanos) {}

    /** This is called several times a second during any wait, so that the engine can end it by throwing. */
    default void checkCancelled() {}

    /** The cluster has no room, and is about to be asked again. The engine may give up what nobody will read. */
    default void makeRoom() {}

    /** An engine that has another shuffle at hand may rather hear at once that the cluster has no room. */
    default boolean waitsForRoom() {
        return true;
    }

    /**
     * Says that the engine, and not the master, decides which attempts win. A read then ends without asking the master
     * whether its attempts were replaced.
     */
    default boolean choosesWinners() {
        return false;
    }

    default Optional<Envelope> envelope() {
        return Optional.empty();
    }
}
