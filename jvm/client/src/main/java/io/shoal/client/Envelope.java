package io.shoal.client;

import java.io.InputStream;
import java.io.OutputStream;

/** An engine's own wrapping, such as encryption, around each batch's compressed payload. */
public interface Envelope {
    /** The most that wrapping may add to a payload. */
    int MAX_OVERHEAD_BYTES = 256;

    OutputStream wrap(OutputStream stored);

    InputStream unwrap(InputStream stored);
}
