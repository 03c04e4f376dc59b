package io.shoal.client.settings;

import static com.google.common.base.CharMatcher.whitespace;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Finds the user's token. No message quotes it. */
public final class Token {
    private Token() {}

    /** Takes the token from its setting, RSS_TOKEN or its file, in that order. It is empty if there is none. */
    public static String of(Settings settings) {
        if (settings.isSet(Keys.TOKEN)) return checked(settings.get(Keys.TOKEN), "rss.auth.token");
        String variable = System.getenv().getOrDefault("RSS_TOKEN", "");
        if (!whitespace().matchesAllOf(variable)) return checked(variable, "RSS_TOKEN");
        if (!settings.isSet(Keys.TOKEN_FILE)) return "";
        String file = settings.get(Keys.TOKEN_FILE);
        try {
            return checked(
                    String.join("\n", Files.readAllLines(Paths.get(file))).replace("\uFEFF", ""),
                    file + " (rss.auth.token.file)");
        } catch (IOException failure) {
            throw new ShoalException(Code.INVALID_CONFIG, "cannot read rss.auth.token.file as UTF-8: " + failure);
        }
    }

    private static String checked(String text, String source) {
        String token = whitespace().trimFrom(text);
        if (token.matches("[\\w.-]{1,8000}")) return token;
        throw new ShoalException(Code.INVALID_CONFIG, source + " must hold what \"shoal token\" prints, and no more");
    }
}
