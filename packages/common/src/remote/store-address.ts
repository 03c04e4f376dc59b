/** Where a store is. A prefix has no slash at either end, and may be empty. */
export type StoreAddress = S3Address | { readonly scheme: 'file'; readonly root: string };

export interface S3Address {
  readonly scheme: 's3';
  readonly bucket: string;
  readonly prefix: string;
}

/** S3 allows a key 1024 bytes of UTF-8. The rest is left for Shoal's own names. */
const LONGEST_PREFIX_BYTES = 512;
/** This is wider than what S3 allows a new bucket, for the sake of old ones and of other stores. */
const BUCKET = /^[a-z\d][\w.-]{1,254}$/i;

/** Every spelling of one address gives the same text, which reads back as that address. */
export function formatStoreAddress(address: StoreAddress): string {
  if (address.scheme === 'file') return `file://${address.root.replace(/[%?]/g, encodeURIComponent)}`;
  return `s3://${address.bucket}${address.prefix && '/'}${address.prefix}`;
}

/** Gives the address, or says why the text is none. The reason does not quote the text. */
export function readStoreAddress(text: string): StoreAddress | string {
  const [, scheme = '', rest = ''] = /^([a-z][a-z\d+.-]*):(\/.*)$/is.exec(text) ?? [];
  if (rest.includes('?')) return 'an address takes no options after "?"';
  if (/^s3[an]?$/i.test(scheme)) return readBucket(rest);
  if (/^file$/i.test(scheme)) return readFolder(rest);
  if (/^((web)?hdfs|viewfs|nfs)$/i.test(scheme))
    return 'mount that file system on every master and worker, and give the folder as file:///PATH';
  if (scheme)
    return 'for a store that speaks S3, give s3://BUCKET/PREFIX, and its server as rss.storage.remote.endpoint';
  return 'expected s3://BUCKET/PREFIX, or file:///PATH for a shared file system';
}

function readBucket(rest: string): StoreAddress | string {
  const [bucket = '', ...names] = namesOf(rest);
  if (/:\d+$|\.amazonaws\.com$/i.test(bucket))
    return 'the bucket comes first, as in s3://BUCKET/PREFIX, and the server is rss.storage.remote.endpoint';
  if (!BUCKET.test(bucket))
    return 'expected s3://BUCKET/PREFIX, where a bucket is named with letters, digits, dots and hyphens';
  const prefix = names.join('/');
  if (Buffer.byteLength(prefix) > LONGEST_PREFIX_BYTES)
    return `a prefix may have up to ${LONGEST_PREFIX_BYTES} bytes`;
  return faultOf(names) ?? { scheme: 's3', bucket, prefix };
}

function readFolder(rest: string): StoreAddress | string {
  const path = rest.replace(/^\/\/localhost(?=\/)/i, '');
  if (/^\/\/[^/]/.test(path)) return 'expected file:///PATH, with three slashes and no host';
  const names = namesOf(unescaped(path));
  if (names.length === 0) return 'expected a folder after file:///';
  return faultOf(names) ?? { scheme: 'file', root: `/${names.join('/')}` };
}

/** A percent sign that starts no escape stands for itself. */
function unescaped(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

function namesOf(path: string): string[] {
  return path.split('/').filter((name) => name !== '' && name !== '.');
}

function faultOf(names: readonly string[]): string | undefined {
  if (names.includes('..')) return 'an address may not hold ".."';
  if (names.some((name) => /\p{Cc}/u.test(name))) return 'an address may not hold control characters';
  // Clusters whose variables were never replaced would all share one prefix.
  if (names.some((name) => /\$[{(]|\{\{|\*/.test(name))) return 'an address takes no variables or patterns';
  return undefined;
}
