package io.shoal.client.wire;

import com.github.luben.zstd.ZstdCompressCtx;
import com.github.luben.zstd.ZstdDecompressCtx;
import com.github.luben.zstd.ZstdException;
import java.util.zip.DataFormatException;

/** Native memory for one thread at a time. No other class names zstd-jni, so nothing else needs its jar. */
final class ZstdContext implements AutoCloseable {
    private final ZstdCompressCtx compressor = new ZstdCompressCtx();
    private final ZstdDecompressCtx decompressor = new ZstdDecompressCtx();

    ZstdContext(int level) {
        compressor.setLevel(level).setContentSize(true);
    }

    int compress(byte[] raw, int offset, int length, byte[] target) {
        return compressor.compressByteArray(target, 0, target.length, raw, offset, length);
    }

    int decompress(Batch batch, byte[] target, int limit) throws DataFormatException {
        try {
            return decompressor.decompressByteArray(target, 0, limit, batch.array(), batch.offset(), batch.length());
        } catch (ZstdException failure) {
            throw new DataFormatException("its zstd frame is damaged: " + failure.getMessage());
        }
    }

    @Override
    public void close() {
        compressor.close();
        decompressor.close();
    }
}
