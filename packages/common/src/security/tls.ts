import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import tls from 'node:tls';
import { messageOf, ShoalError } from '../errors.ts';
import type { Settings } from '../settings/keys.ts';
import { readText, type ReloadLog, reloading } from './reloading.ts';

const HANDSHAKE_MS = 10_000;

export interface Pems {
  readonly cert: string | undefined;
  readonly key: string | undefined;
  readonly ca: string | undefined;
}

interface TlsFiles {
  readonly pems: Pems;
  readonly context: tls.SecureContext;
}

export function readPems(settings: Settings): Pems {
  const read = (key: 'tls.cert.file' | 'tls.key.file' | 'tls.ca.file'): string | undefined => {
    const file = settings[key];
    return file && readText(file, key);
  };
  return { cert: read('tls.cert.file'), key: read('tls.key.file'), ca: read('tls.ca.file') };
}

/** TLS as the settings have it. Each new connection uses the files as they are then. */
export class Tls {
  readonly #material: () => TlsFiles;
  readonly #mutual: boolean;
  readonly #serverName: string | undefined;

  private constructor(settings: Settings, log: ReloadLog | undefined) {
    this.#mutual = settings['tls.mutual'];
    this.#serverName = settings['tls.serverName'];
    this.#material = reloading({ name: 'the TLS files', read: () => readPems(settings), make: load }, log);
  }

  /** Gives undefined when TLS is off. */
  static of(settings: Settings, log?: ReloadLog): Tls | undefined {
    return settings['tls.enabled'] ? new Tls(settings, log) : undefined;
  }

  get context(): tls.SecureContext {
    return this.#material().context;
  }

  /** What a client needs, in a form that can be sent to another thread. */
  get portable(): { readonly pems: Pems; readonly serverName: string | undefined } {
    return { pems: this.#material().pems, serverName: this.#serverName };
  }

  clientOptions(
    host: string,
  ): Required<Pick<tls.ConnectionOptions, 'checkServerIdentity'>> & tls.ConnectionOptions {
    const name = this.#serverName ?? host;
    return {
      secureContext: this.context,
      rejectUnauthorized: true,
      // An IP address is not allowed as a server name.
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_, certificate) => tls.checkServerIdentity(name, certificate),
    };
  }

  serverOptions(): tls.TlsOptions {
    const { pems } = this.#material();
    return { ...pems, requestCert: this.#mutual, rejectUnauthorized: true, handshakeTimeout: HANDSHAKE_MS };
  }

  /** Reloads the files of a server that was made with `serverOptions`. */
  keepCurrent<Server extends tls.Server>(server: Server): Server {
    let inUse: TlsFiles | undefined;
    server.prependListener('connection', () => {
      const material = this.#material();
      if (material !== inUse) server.setSecureContext(material.pems);
      inUse = material;
    });
    // Node leaves the socket open after a handshake's timeout.
    return server.on('tlsClientError', (_, socket) => socket.destroy());
  }
}

function load(pems: Pems): TlsFiles {
  const attempt = <T>(problem: string, step: () => T): T => {
    try {
      return step();
    } catch (cause) {
      throw new ShoalError('INVALID_CONFIG', `${problem} (${messageOf(cause)})`, { cause });
    }
  };
  // Node takes any text for authorities, and then trusts nobody.
  for (const name of ['cert', 'ca'] as const) {
    const text = pems[name];
    if (text !== undefined)
      attempt(`rss.tls.${name}.file holds no PEM certificate`, () => new X509Certificate(text));
  }
  const problem = 'rss.tls.key.file is not the unencrypted PEM key of rss.tls.cert.file';
  if (pems.key?.trim() === '') throw new ShoalError('INVALID_CONFIG', `${problem} (it is empty)`);
  return { pems, context: attempt(problem, () => tls.createSecureContext(pems)) };
}
