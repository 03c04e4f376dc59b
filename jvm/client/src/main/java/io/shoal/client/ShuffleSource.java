package io.shoal.client;

/** What in an engine's job makes a shuffle, for operators to search by. Each part may be empty. */
public record ShuffleSource(String stage, String callSite) {
    public static final ShuffleSource UNKNOWN = new ShuffleSource("", "");
}
