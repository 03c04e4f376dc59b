package io.shoal.spark;

/** One of Shoal's shuffle managers. They can share no base class, since each must extend another engine's. */
public interface ShoalManager {
    /** Says that there are shuffles, and that no executor holds output of any. */
    boolean allOutputIsInShoal();
}
