package io.shoal.client.settings;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.base.Splitter;
import com.google.common.collect.Streams;
import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Hosts and addresses, as people type them. */
final class AddressTypes {
    /** IPv6 needs its brackets here: without them, "::1:9097" is an address with no port. */
    private static final Pattern ADDRESS = Pattern.compile("(?i:rss://)?(\\[.*\\]|[^:/]*)(?::([^/]*))?/?");

    static final ValueType<Integer> PORT = ValueType.integer(0, 65_535);
    static final ValueType<String> HOST =
            new ValueType<>("a host name or an IP address, without a port", AddressTypes::host);
    static final ValueType<List<HostAndPort>> ADDRESSES = new ValueType<>(
            "HOST or HOST:PORT, with IPv6 in brackets and commas between several", AddressTypes::addresses);

    private AddressTypes() {}

    private static Optional<String> host(String text) {
        String bare = text.replaceAll("^\\[(.*)\\]$", "$1");
        boolean valid = bare.contains(":") ? InetAddresses.isInetAddress(bare) : text.matches("\\w[\\w.-]*");
        return valid ? Optional.of(bare) : Optional.empty();
    }

    private static Optional<HostAndPort> address(String text) {
        Matcher match = ADDRESS.matcher(text);
        if (!match.matches()) return Optional.empty();
        Optional<String> host = host(match.group(1));
        if (match.group(2) == null) return host.map(HostAndPort::fromHost);
        return host.flatMap(name -> PORT.parser().apply(match.group(2)).map(port -> HostAndPort.fromParts(name, port)));
    }

    private static Optional<List<HostAndPort>> addresses(String text) {
        List<String> parts = Splitter.on(',').trimResults().omitEmptyStrings().splitToList(text);
        List<HostAndPort> all =
                parts.stream().flatMap(part -> Streams.stream(address(part))).collect(toImmutableList());
        return !all.isEmpty() && all.size() == parts.size() ? Optional.of(all) : Optional.empty();
    }
}
