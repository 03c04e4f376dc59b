import { StoreFault } from './requests.ts';

/** This is what the SDK adds to the errors that it throws. */
export interface SdkError extends Error {
  code?: unknown;
  $retryable?: object;
  $metadata?: { httpStatusCode?: number };
  $response?: { statusCode?: number; headers?: Record<string, string | undefined> };
}

const GIVE_CREDENTIALS =
  'set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the host or pod a role';
const CHECK_ENDPOINT = 'check rss.storage.remote.endpoint or AWS_ENDPOINT_URL';

/** These are errors that no retry mends, by the codes of S3 and of the service that issues its credentials. */
const MISTAKES: readonly (readonly [codes: RegExp, advice: string])[] = [
  [/^(NoSuchBucket|InvalidBucketName)$/, 'there is no such bucket: create it, or correct rss.storage.remote'],
  [/^InvalidAccessKeyId$/, 'the store does not know the access key: check AWS_ACCESS_KEY_ID or the profile'],
  [/^SignatureDoesNotMatch$/, 'the secret key is wrong: check AWS_SECRET_ACCESS_KEY or the profile'],
  [/^(Expired|Invalid|InvalidIdentity)Token/, 'the token is wrong or has expired: renew the credentials'],
  [/^RequestTimeTooSkewed$/, "this host's clock is far from the store's: set it right"],
  [
    /^(PermanentRedirect|AuthorizationHeaderMalformed|InvalidRegion)$/,
    "set AWS_REGION to the bucket's region",
  ],
];

export function denied(): StoreFault {
  return new StoreFault(
    'access is denied: the credentials must allow s3:PutObject, s3:GetObject, s3:DeleteObject, ' +
      's3:AbortMultipartUpload, s3:ListBucket and s3:ListBucketMultipartUploads',
    'INVALID_CONFIG',
  );
}

/** Of a server's words only the code is shown, since its messages may quote a key, a token or a signature. */
export function shownCode(code: unknown): string | undefined {
  return typeof code === 'string' &&
    /^[a-z][a-z\d_.]{1,60}$/i.test(code) &&
    !/^(Unknown|Error$|NotFound$)/.test(code)
    ? code
    : undefined;
}

export function s3Fault(thrown: unknown, server: string): StoreFault {
  if (thrown instanceof StoreFault) return thrown;
  const error: SdkError = thrown instanceof Error ? thrown : new Error();
  const status = error.$metadata?.httpStatusCode ?? error.$response?.statusCode;
  // An error with a system's code broke the reply off, whatever its status.
  if (status === undefined || error.code !== undefined) return unanswered(error, server);

  const name = shownCode(error.name);
  if (name === 'NoSuchKey') return new StoreFault('there is no such object', 'NOT_FOUND');
  const advice = MISTAKES.find(([codes]) => codes.test(error.name))?.[1];
  if (advice) return new StoreFault(`${advice} (${name})`, 'INVALID_CONFIG');
  if (status === 401 || status === 403) return denied();
  if (name) return new StoreFault(`${server} answered ${status} ${name}`);
  if (status >= 500 || status === 429) return new StoreFault(`${server} answered ${status}`);
  return new StoreFault(`${server} answered ${status}, and not as S3 does: ${CHECK_ENDPOINT}`);
}

function unanswered(error: SdkError, server: string): StoreFault {
  const code = shownCode(error.code);
  if (/^(Credentials|Token)ProviderError$/.test(error.name))
    return new StoreFault(`the AWS SDK found no credentials: ${GIVE_CREDENTIALS}`, 'INVALID_CONFIG');
  if ('path' in error && code)
    return new StoreFault(
      `the credentials in ${String(error.path)} cannot be read (${code})`,
      'INVALID_CONFIG',
    );
  if (code === 'ERR_INVALID_CHAR')
    return new StoreFault(
      'the access key or token holds a line break or the like: remove it',
      'INVALID_CONFIG',
    );
  if (code === 'ECONNRESET' || code === 'EPIPE')
    return new StoreFault(`${server} broke the connection (${code})`);
  if (code && /CERT|SIGNATURE/.test(code))
    return new StoreFault(
      `the certificate of ${server} is refused (${code}): check its name, or trust its authority with NODE_EXTRA_CA_CERTS`,
    );
  if (code) return new StoreFault(`${server} cannot be reached (${code}): ${CHECK_ENDPOINT}`);
  if (error.name === 'TimeoutError') return new StoreFault(`${server} did not answer in time`);
  return new StoreFault(
    `the AWS SDK failed with ${shownCode(error.name) ?? 'an error'}: check the AWS_ variables and the profile`,
  );
}
