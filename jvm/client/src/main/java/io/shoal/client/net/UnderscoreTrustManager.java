package io.shoal.client.net;

import com.google.common.collect.ImmutableList;
import com.google.common.net.HostAndPort;
import java.net.Socket;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import javax.naming.InvalidNameException;
import javax.naming.ldap.LdapName;
import javax.naming.ldap.Rdn;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.X509ExtendedTrustManager;

/**
 * The JDK matches no certificate to a host name with an underscore, such as Compose gives to containers. This matches
 * such a name itself, and leaves the chain, and every other name, to the JDK.
 */
final class UnderscoreTrustManager extends X509ExtendedTrustManager {
    private static final Integer DNS_NAME = 2;

    private final X509ExtendedTrustManager jdk;

    UnderscoreTrustManager(X509ExtendedTrustManager jdk) {
        this.jdk = jdk;
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String authType, SSLEngine engine)
            throws CertificateException {
        if (!engine.getPeerHost().contains("_")) {
            jdk.checkServerTrusted(chain, authType, engine);
            return;
        }
        jdk.checkServerTrusted(chain, authType);
        // gRPC leaves the port on a name that it cannot parse.
        String host = HostAndPort.fromString(engine.getPeerHost()).getHost().replaceFirst("\\.$", "");
        if (namesIn(chain[0]).stream().noneMatch(name -> matches(name, host))) {
            throw new CertificateException("No name matching " + host + " found");
        }
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String authType, Socket socket)
            throws CertificateException {
        jdk.checkServerTrusted(chain, authType, socket);
    }

    @Override
    public void checkServerTrusted(X509Certificate[] chain, String authType) throws CertificateException {
        jdk.checkServerTrusted(chain, authType);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String authType, SSLEngine engine)
            throws CertificateException {
        jdk.checkClientTrusted(chain, authType, engine);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String authType, Socket socket)
            throws CertificateException {
        jdk.checkClientTrusted(chain, authType, socket);
    }

    @Override
    public void checkClientTrusted(X509Certificate[] chain, String authType) throws CertificateException {
        jdk.checkClientTrusted(chain, authType);
    }

    @Override
    public X509Certificate[] getAcceptedIssuers() {
        return jdk.getAcceptedIssuers();
    }

    /** A wildcard stands for exactly the first label, and needs two more after it. */
    private static boolean matches(String name, String host) {
        if (!name.matches("\\*(\\.[^.]+){2,}")) return name.equalsIgnoreCase(host);
        return name.equalsIgnoreCase(host.replaceFirst("^[^.]+", "*"));
    }

    /** As in the JDK and Node, the common name counts only in a certificate that has no DNS name. */
    private static List<String> namesIn(X509Certificate certificate) throws CertificateException {
        List<String> names = new ArrayList<>();
        Collection<List<?>> alternatives = certificate.getSubjectAlternativeNames();
        if (alternatives != null) {
            for (List<?> one : alternatives) if (DNS_NAME.equals(one.get(0))) names.add((String) one.get(1));
        }
        if (!names.isEmpty()) return names;
        try {
            for (Rdn part : new LdapName(certificate.getSubjectX500Principal().getName()).getRdns()) {
                if (part.getType().equalsIgnoreCase("CN"))
                    names = ImmutableList.of(part.getValue().toString());
            }
            return names;
        } catch (InvalidNameException malformed) {
            throw new CertificateException(malformed);
        }
    }
}
