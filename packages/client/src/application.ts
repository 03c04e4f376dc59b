import { ShoalError } from '#common/errors';
import { Codec, ZSTD_FEATURE } from '#common/protocol/batch';
import { checkInteger, checkName, MAX_MAPS, MAX_PARTITIONS } from '#common/protocol/limits';
import { type ApplicationLease, required } from '#common/protocol/messages';
import { checkOrigin } from '#common/protocol/origins';
import type {
  Abortable,
  Application,
  ApplicationOrigin,
  ConnectOptions,
  Shuffle,
  ShuffleHandle,
  ShuffleOptions,
  ShuffleOrigin,
} from './api.ts';
import { checkFields, checkOptions, checkType, refuse, signalIn } from '#common/arguments';
import { handleOf } from './handle.ts';
import { Attachment } from './session/attachment.ts';
import { retryPlacement } from './session/retry-placement.ts';
import type { SessionSource } from './session/session.ts';
import { AttachedShuffle } from './shuffle.ts';
import { loadZstd } from './zstd.ts';

const NO_ZSTD =
  'rss.compression.codec is zstd, but a shuffle uses lz4: it existed already, or a master is too old for zstd or is away';

export async function joinApplication(source: SessionSource, options: ConnectOptions): Promise<Application> {
  const { name, ttlMs, origin, signal } = options;
  checkName("an application's name", name);
  if (options.id !== undefined) checkName("an application's id", options.id);
  if (ttlMs !== undefined) checkInteger('ttlMs', ttlMs, 1, Number.MAX_SAFE_INTEGER);
  checkOriginOption(origin, ['engine', 'id', 'user']);
  const { value: session, release } = source();
  const id = options.id ?? session.random.hex(16);
  try {
    const join = (): Promise<ApplicationLease> =>
      session.master.call('JoinApplication', { id, name, ttlMs, origin }, { signal });
    const askedAt = session.realClock.now();
    let lease = await join();
    // Nothing renews a lease whose reply lies unread during a stall, so it may have run out.
    if (session.realClock.now() - askedAt > 2 * lease.renewEveryMs) lease = await join();
    const attachment = new Attachment(source, lease);
    attachment.session.master.learn(session.master.addresses);
    return new AttachedApplication(source, attachment, id, lease);
  } finally {
    release();
  }
}

function checkOriginOption<T extends ApplicationOrigin | ShuffleOrigin>(
  origin: T | undefined,
  fields: (keyof T & string)[],
): void {
  if (origin === undefined) return;
  checkFields('origin', origin, fields);
  for (const field of fields) checkType(`origin.${field}`, origin[field], 'string');
  checkOrigin(origin);
}

class AttachedApplication implements Application {
  readonly id: string;
  readonly consoleUrl: string | undefined;
  readonly #source: SessionSource;
  readonly #attachment: Attachment;
  /** The master's name for it. */
  readonly #key: string;

  constructor(source: SessionSource, attachment: Attachment, id: string, lease: ApplicationLease) {
    this.#source = source;
    this.#attachment = attachment;
    this.id = id;
    this.consoleUrl = lease.console || undefined;
    this.#key = lease.application;
  }

  async createShuffle(options: ShuffleOptions): Promise<Shuffle> {
    checkOptions('createShuffle', options, [
      'partitions',
      'maps',
      'name',
      'locality',
      'tags',
      'origin',
      'signal',
    ]);
    const { partitions, maps, name, locality, tags = [], origin, signal } = options;
    checkInteger('partitions', partitions, 1, MAX_PARTITIONS);
    if (maps !== undefined) checkInteger('maps', maps, 0, MAX_MAPS);
    if (name !== undefined) checkName("a shuffle's name", name);
    if (![undefined, 'node', 'rack'].includes(locality))
      throw new ShoalError('INVALID_ARGUMENT', "locality must be 'node' or 'rack', or be left out");
    if (!Array.isArray(tags)) refuse('tags', 'an array', tags);
    for (const tag of tags) checkName('a tag', tag);
    checkOriginOption(origin, ['stage', 'callSite']);
    const { session } = this.#attachment;
    const { settings, random } = session;
    const codec = Codec[settings['compression.codec']];
    // A process that cannot load it should leave no shuffle behind.
    if (codec === Codec.zstd) await loadZstd();
    const request = {
      application: this.#key,
      token: random.hex(16),
      name,
      partitions,
      maps,
      origin,
      affinity: locality || tags.length > 0 ? { locality, tags, ...session.place } : null,
      copies: settings['push.data.replicate'] ? 2 : 1,
      minCopies: settings['push.data.minCopies'],
      ...(codec === Codec.zstd ? { codec: Codec.lz4, preferredCodec: codec } : { codec }),
      features: [ZSTD_FEATURE],
    };
    const opened = await this.#attachment.run(signal, (scoped) =>
      retryPlacement(session, scoped, () =>
        session.master.call('CreateShuffle', request, { signal: scoped }),
      ),
    );
    if (opened.shape?.codec === Codec.zstd) await loadZstd();
    else if (codec === Codec.zstd && opened.shape?.codec === Codec.lz4) session.warn(NO_ZSTD);
    this.#attachment.checkOpen();
    const child = new Attachment(this.#source, required(opened.lease, 'lease'));
    child.onClose(this.#attachment.onClose(child.close.bind(child)));
    return new AttachedShuffle(child, opened);
  }

  async shuffles(options?: Abortable): Promise<ShuffleHandle[]> {
    const { master } = this.#attachment.session;
    return this.#attachment.run(signalIn('shuffles', options), async (signal) => {
      const handles: ShuffleHandle[] = [];
      for (let more = true; more;) {
        const page = await master.call(
          'ListShuffles',
          { application: this.#key, after: handles.at(-1)?.id },
          { signal },
        );
        handles.push(...page.shuffles.map((shape) => handleOf(shape, this.#attachment)));
        more = page.more;
      }
      return handles;
    });
  }

  async delete(options?: Abortable): Promise<void> {
    await this.#attachment.delete(
      `application ${JSON.stringify(this.id)}`,
      signalIn('delete', options),
      (signal) =>
        this.#attachment.session.master.call('DeleteApplication', { application: this.#key }, { signal }),
    );
  }

  close(): Promise<void> {
    this.#attachment.close(new ShoalError('CLOSED', `application ${JSON.stringify(this.id)} is closed`));
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
