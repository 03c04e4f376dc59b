package io.shoal.mapreduce.common;

/**
 * The layout of one of Shoal's records: whole pairs of a sorted run as Hadoop's IFile has them, and then one byte that
 * says whether the run goes on in the map's next record for that partition.
 */
public final class Piece {
    public static final byte GOES_ON = 0;
    public static final byte ENDS_RUN = 1;

    private Piece() {}
}
