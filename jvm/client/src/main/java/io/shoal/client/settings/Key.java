package io.shoal.client.settings;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;

/** One setting, named without {@code rss.}. */
public final class Key<T> {
    private final String name;
    private final ValueType<T> type;
    private final String defaultText;
    private final T defaultValue;

    Key(String name, ValueType<T> type, String defaultText) {
        this.name = name;
        this.type = type;
        this.defaultText = defaultText;
        defaultValue = parse(name, defaultText);
    }

    public String name() {
        return name;
    }

    T defaultValue() {
        return defaultValue;
    }

    T parse(String typedName, String text) {
        return type.parser()
                .apply(text.strip())
                .orElseThrow(() -> new ShoalException(
                        Code.INVALID_CONFIG,
                        "%s is \"%s\": expected %s, such as %s"
                                .formatted(typedName, text, type.expected(), defaultText)));
    }
}
