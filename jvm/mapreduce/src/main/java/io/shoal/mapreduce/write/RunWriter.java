package io.shoal.mapreduce.write;

import io.shoal.client.Writer;
import io.shoal.mapreduce.common.Piece;
import java.io.DataOutputStream;
import java.io.IOException;
import org.apache.hadoop.io.WritableUtils;

/** Cuts sorted runs into {@link Piece pieces} of about one batch, and pushes them. */
final class RunWriter {
    /** This leaves room in a batch for the lengths of one more pair, the last byte, and the record's own length. */
    private static final int MARGIN_BYTES = 16;

    private final Bytes piece = new Bytes();
    private final DataOutputStream lengths = new DataOutputStream(piece);
    private final Writer writer;
    private final long pieceBytes;
    private int partition;
    private long pairs;

    RunWriter(Writer writer, long batchBytes) {
        this.writer = writer;
        pieceBytes = batchBytes - MARGIN_BYTES;
    }

    void begin(int partition) {
        this.partition = partition;
        pairs = 0;
    }

    void append(byte[] pair, int offset, int keyLength, int length) throws IOException {
        if ((long) piece.length() + length > pieceBytes) push(Piece.GOES_ON);
        WritableUtils.writeVInt(lengths, keyLength);
        WritableUtils.writeVInt(lengths, length - keyLength);
        piece.write(pair, offset, length);
        pairs++;
    }

    /** Gives the number of the run's pairs. */
    long end() {
        push(Piece.ENDS_RUN);
        return pairs;
    }

    private void push(byte last) {
        if (piece.length() == 0) return;
        piece.write(last);
        writer.write(partition, piece.array(), 0, piece.length());
        piece.clear();
    }
}
