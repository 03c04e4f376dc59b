import { createHash } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { S3Client } from '@aws-sdk/client-s3';
import { loadConfig } from '@smithy/core/config';
import { ShoalError } from '../errors.ts';
import { abortable } from '../runtime/waiting.ts';
import type { SdkError } from './s3-faults.ts';

export interface S3Options {
  readonly endpoint?: string | undefined;
  readonly pathStyle?: boolean | undefined;
  /** A request fails, and is tried again, when no byte moves for this long. */
  readonly idleMs?: number;
}

export type S3Request<T> = (client: S3Client, options: { abortSignal: AbortSignal }) => Promise<T>;

const CONNECT_MS = 10_000;
const IDLE_MS = 30_000;
const MOST_SOCKETS = 256;
/** The SDK's own 3 give up on a throttling store within two seconds. */
const ATTEMPTS = 5;
/** Amazon redirects from here to a bucket's own region, and other stores expect this one unless told otherwise. */
const DEFAULT_REGION = 'us-east-1';
const HASHED_AT_ONCE = 2 ** 20;

/** The SDK's client, set up for large bodies and for stores of every make. */
export class S3Connection {
  /** Messages call the server by this name. */
  readonly server: string;
  readonly #client: S3Client;
  #region: string;

  static async open(options: S3Options): Promise<S3Connection> {
    // The SDK warns that its later versions will drop Node 20. That is for whoever upgrades it, not for operators.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    const endpoint = options.endpoint ?? (await new S3Client({}).config.serviceConfiguredEndpoint?.());
    if (endpoint && !(/^https?:\/\/[^@]+$/i.test(endpoint) && URL.canParse(endpoint)))
      throw new ShoalError(
        'INVALID_CONFIG',
        "AWS_ENDPOINT_URL, or the AWS profile's endpoint_url, must start with http:// or https://, and hold no user or password",
      );
    const region = await configured(['AWS_REGION', 'AWS_DEFAULT_REGION'], 'region');
    const attempts = Number(await configured(['AWS_MAX_ATTEMPTS'], 'max_attempts'));
    return new S3Connection({ ...options, endpoint }, region || DEFAULT_REGION, attempts || ATTEMPTS);
  }

  private constructor(
    { endpoint, pathStyle, idleMs = IDLE_MS }: S3Options,
    region: string,
    maxAttempts: number,
  ) {
    const url = endpoint ? new URL(endpoint) : undefined;
    this.server = url?.origin ?? 'Amazon S3';
    this.#region = region;
    const agent = { keepAlive: true, maxSockets: MOST_SOCKETS };
    this.#client = new S3Client({
      ...(endpoint ? { endpoint } : {}),
      region: () => Promise.resolve(this.#region),
      forcePathStyle: pathStyle ?? (url !== undefined && !/\.amazonaws\.com(\.cn)?$/.test(url.hostname)),
      maxAttempts,
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      // With it, the SDK opens a new connection for each large body.
      expectContinueHeader: false,
      requestHandler: {
        connectionTimeout: CONNECT_MS,
        socketTimeout: idleMs,
        httpAgent: agent,
        httpsAgent: agent,
      },
    });
    protectBodies(this.#client);
  }

  /** The SDK can follow a redirect too, but forgets it at once, which doubles the requests. */
  async send<T>(request: S3Request<T>, signal: AbortSignal): Promise<T> {
    // Each request listens several times, and callers share a signal among requests.
    setMaxListeners(0, signal);
    // The SDK does not heed the signal while it looks for credentials.
    const attempt = (): Promise<T> => abortable(request(this.#client, { abortSignal: signal }), signal);
    const asked = this.#region;
    try {
      return await attempt();
    } catch (error) {
      const region = regionNamedBy(error as SdkError);
      if (!region || region === asked) throw error;
      this.#region = region;
      return attempt();
    }
  }

  close(): void {
    this.#client.destroy();
  }
}

/** Gives an empty text for what is set nowhere. Unlike the SDK, it does not ask the instance's metadata service. */
function configured(variables: string[], profileKey: string): Promise<string> {
  return loadConfig({
    environmentVariableSelector: (env) => variables.map((name) => env[name]?.trim()).find(Boolean),
    configFileSelector: (profile) => profile[profileKey],
    default: '',
  })();
}

function regionNamedBy(error: SdkError & { Region?: string }): string | undefined {
  if (![301, 307, 400].includes(error.$response?.statusCode ?? 0)) return undefined;
  const region = error.$response?.headers?.['x-amz-bucket-region'] ?? error.Region;
  return region && /^[\w-]{1,63}$/.test(region) ? region : undefined;
}

/**
 * Gives each body a Content-MD5, and no other hash. It is the one that every store checks, and that older ones insist on
 * for DeleteObjects. The signature covers that header, and so need not cover the body.
 */
function protectBodies({ middlewareStack }: S3Client): void {
  middlewareStack.add(
    (next) => async (args) => {
      const request = args.request as { headers: Record<string, string>; body?: string | Uint8Array };
      const { headers, body } = request;
      if (body === undefined) return next(args);
      const kept = Object.entries(headers).filter(([name]) => !/^x-amz-(sdk-)?checksum-/i.test(name));
      request.headers = Object.fromEntries(kept);
      request.headers['content-md5'] = await md5(typeof body === 'string' ? Buffer.from(body) : body);
      if (typeof body !== 'string') request.headers['x-amz-content-sha256'] = 'UNSIGNED-PAYLOAD';
      return next(args);
    },
    { step: 'build', priority: 'low' },
  );
  middlewareStack.add(
    (next) => (args) =>
      next(args).catch((error: unknown) => {
        // The body was changed on the way, which the SDK does not count among the reasons to send it again.
        if (error instanceof Error && /^(Bad|Invalid)Digest$/.test(error.name))
          (error as SdkError).$retryable = {};
        throw error;
      }),
    { step: 'deserialize', priority: 'high' },
  );
}

/** In one go, 64 MiB would hold up the thread's other traffic for a tenth of a second. */
async function md5(bytes: Uint8Array): Promise<string> {
  const hash = createHash('md5');
  for (let start = 0; start < bytes.length; start += HASHED_AT_ONCE) {
    if (start > 0) await setImmediate();
    hash.update(bytes.subarray(start, start + HASHED_AT_ONCE));
  }
  return hash.digest('base64');
}
