package io.shoal.client.settings;

import static com.google.common.base.CharMatcher.whitespace;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.util.Locale;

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

    /** Declares a setting of an engine's own, for {@link Settings#parse}. */
    public static <E extends Enum<E>> Key<E> choice(String name, E[] choices, String defaultText) {
        return new Key<>(name, ValueType.oneOf(choices), defaultText);
    }

    public String name() {
        return name;
    }

    T defaultValue() {
        return defaultValue;
    }

    T parse(String typedName, String text) {
        return type.parser()
                .apply(whitespace().trimFrom(text))
                .orElseThrow(() -> new ShoalException(
                        Code.INVALID_CONFIG,
                        String.format(
                                Locale.ROOT,
                                "%s is \"%s\": expected %s, such as %s",
                                typedName,
                                text,
                                type.expected(),
                                defaultText)));
    }
}
