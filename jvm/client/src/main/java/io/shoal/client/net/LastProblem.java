package io.shoal.client.net;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;

/** What to say if a writer or a reader gives up. A refused certificate or pass outranks the failures that follow it. */
public final class LastProblem {
    private String text;
    private boolean refused;

    public LastProblem(String text) {
        this.text = text;
    }

    public String text() {
        return text;
    }

    /** A request has failed over a certificate or a pass, and none was answered since. */
    public boolean isRefusal() {
        return refused;
    }

    public Code codeOr(Code otherwise) {
        return refused ? Code.UNAUTHENTICATED : otherwise;
    }

    public void failed(ShoalException failure) {
        if (!refused) text = failure.getMessage();
        refused |= failure instanceof ConnectionException broken && broken.refused();
    }

    public void answered() {
        refused = false;
    }

    /** A worker has answered, and says what is wrong. */
    public void told(String detail) {
        text = detail;
    }
}
