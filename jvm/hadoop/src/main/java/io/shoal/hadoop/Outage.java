package io.shoal.hadoop;

import io.shoal.client.FallbackCause;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.settings.EngineSettings;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A failure for which a job may fall back. A task tells its application master of one in the text of its error. */
public record Outage(FallbackCause cause, String detail) {
    private static final String LEAD = "Shoal cannot serve this job";
    private static final Pattern TEXT = Pattern.compile(LEAD + " \\((unreachable|no_capacity|over_limit)\\): (.*)");

    /** Gives none for a failure that a person must put right. */
    public static Optional<Outage> of(ShoalException failure) {
        // A master that has forgotten the job is of no more use to it than one that is away.
        Optional<FallbackCause> cause =
                failure.code() == Code.NOT_FOUND ? Optional.of(FallbackCause.UNREACHABLE) : FallbackCause.of(failure);
        return cause.map(found -> new Outage(found, EngineSettings.respell(failure.getMessage())));
    }

    public static Optional<Outage> in(String diagnostics) {
        Matcher found = TEXT.matcher(diagnostics);
        if (!found.find()) return Optional.empty();
        return Optional.of(new Outage(FallbackCause.valueOf(found.group(1).toUpperCase(Locale.ROOT)), found.group(2)));
    }

    /** Words any failure of the client for a job's diagnostics. */
    public static String describe(ShoalException failure) {
        return of(failure).map(Outage::toString).orElse("Shoal: " + EngineSettings.respell(failure.getMessage()));
    }

    @Override
    public String toString() {
        return LEAD + " (" + cause.name().toLowerCase(Locale.ROOT) + "): " + detail;
    }
}
