import { ShoalError } from '../errors.ts';
import { formatStoreAddress, readStoreAddress, type StoreAddress } from '../remote/store-address.ts';
import { derived, setting } from './declaration.ts';
import { flag, size, type ValueType } from './value-types.ts';

/** The usual refusal quotes the text, so one that may hold a password is refused here instead. */
function refuseUnseen(key: string, text: string): void {
  if (!/[@?]|\/\/[^/[]*:(?!\d*(\/|$))/.test(text)) return;
  throw new ShoalError(
    'INVALID_CONFIG',
    `rss.${key} may not hold a user, a password or options after "?", and is not shown: ` +
      'give credentials as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in another way that the AWS SDK knows',
  );
}

const storeAddress: ValueType<StoreAddress> = {
  expected: 's3://BUCKET/PREFIX, or file:///PATH for a mounted NFS or HDFS',
  example: 's3://shuffle/production',
  parse(text) {
    const address = readStoreAddress(text);
    if (typeof address !== 'string') return address;
    refuseUnseen('storage.remote', text);
    return undefined;
  },
  format: formatStoreAddress,
  misreading(text) {
    const address = readStoreAddress(text);
    return typeof address === 'string' ? address : undefined;
  },
};

const endpoint: ValueType<string> = {
  expected: 'a URL that starts with http:// or https://',
  example: 'http://minio:9000',
  parse(text) {
    refuseUnseen('storage.remote.endpoint', text);
    if (!/^https?:\/\/[^\s#/][^\s#]*$/i.test(text) || !URL.canParse(text)) return undefined;
    return new URL(text).href.replace(/\/+$/, '');
  },
  format: String,
};

export const REMOTE_KEYS = {
  'storage.remote': derived(
    storeAddress,
    'none',
    'On daemons: the object store or shared folder that takes data when disks run short or workers leave. The bucket or folder must exist.',
  ),
  'storage.remote.endpoint': derived(
    endpoint,
    "`AWS_ENDPOINT_URL`, the AWS profile's, or Amazon's",
    'The server of an S3-compatible store.',
  ),
  'storage.remote.pathStyle': derived(
    flag,
    "`true` unless the endpoint is Amazon's",
    "Name the bucket in each request's path, not in its host name.",
  ),
  'storage.remote.cache': setting(
    size({ min: 4 * 2 ** 20 }),
    '128m',
    'Memory in which a worker keeps what it has read ahead from the store, divided evenly among its threads.',
  ),
};
