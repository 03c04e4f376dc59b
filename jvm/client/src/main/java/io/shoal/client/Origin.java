package io.shoal.client;

/**
 * How an engine knows an application, for operators to search by. Each part may be empty.
 *
 * @param engine its name and version
 */
public record Origin(String engine, String id, String user) {
    public static final Origin UNKNOWN = new Origin("", "", "");
}
