package io.shoal.spark.driver;

/**
 * The driver's answer to where a shuffle is.
 *
 * @param masterAbsence why the master is not worth waiting for, or else empty
 */
record Whereabouts(String handle, String masterAbsence) {
    static final Whereabouts FALLEN_BACK = new Whereabouts("", "");

    static Whereabouts from(String[] answer) {
        return new Whereabouts(answer[0], answer[1]);
    }

    String[] toAnswer() {
        return new String[] {handle, masterAbsence};
    }
}
