package io.shoal.mapreduce.common;

import io.shoal.client.Envelope;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.Optional;
import javax.crypto.Cipher;
import javax.crypto.CipherInputStream;
import javax.crypto.CipherOutputStream;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.CryptoUtils;
import org.apache.hadoop.mapreduce.security.TokenCache;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;

/** Encrypts each batch as Hadoop does its spills: with AES in counter mode, and a key that only the job's tasks have. */
final class SpillEncryption implements Envelope {
    private static final int IV_BYTES = 16;

    private final SecureRandom random = new SecureRandom();
    private final SecretKeySpec key;

    private SpillEncryption(byte[] key) {
        this.key = new SecretKeySpec(key, "AES");
    }

    static Optional<Envelope> of(JobConf conf) throws IOException {
        if (!CryptoUtils.isEncryptedSpillEnabled(conf)) return Optional.empty();
        Credentials credentials = UserGroupInformation.getCurrentUser().getCredentials();
        return Optional.of(new SpillEncryption(TokenCache.getEncryptedSpillKey(credentials)));
    }

    @Override
    public OutputStream wrap(OutputStream stored) {
        byte[] iv = new byte[IV_BYTES];
        random.nextBytes(iv);
        try {
            stored.write(iv);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return new CipherOutputStream(stored, cipher(Cipher.ENCRYPT_MODE, iv));
    }

    @Override
    public InputStream unwrap(InputStream stored) {
        byte[] iv = new byte[IV_BYTES];
        try {
            new DataInputStream(stored).readFully(iv);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return new CipherInputStream(stored, cipher(Cipher.DECRYPT_MODE, iv));
    }

    private Cipher cipher(int mode, byte[] iv) {
        try {
            Cipher cipher = Cipher.getInstance("AES/CTR/NoPadding");
            cipher.init(mode, key, new IvParameterSpec(iv));
            return cipher;
        } catch (GeneralSecurityException failure) {
            throw new IllegalStateException("the job's key for intermediate data does not suit AES", failure);
        }
    }
}
