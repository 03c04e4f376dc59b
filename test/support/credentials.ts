// Nothing here needs vitest, so the benchmark uses it too.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Keyring } from '#common/security/keyring';
import { newSecret } from '#common/security/secrets';

const HOUR_MS = 3600_000;

/** A cluster secret in a file, and tokens signed with it. */
export class Secret {
  readonly text = newSecret();
  readonly file: string;
  readonly keyring: Keyring;

  constructor(folder: string, name = 'secret') {
    this.file = join(folder, name);
    writeFileSync(this.file, `${this.text}\n`);
    this.keyring = new Keyring(this.file, 'default');
    // It signs with this secret alone, whatever a test does to the daemons' file.
    this.file = join(folder, `${name} of daemons`);
    writeFileSync(this.file, `${this.text}\n`);
  }

  token(user: string, { admin = false, lifeMs = HOUR_MS } = {}): string {
    return this.keyring.sign({ kind: 'user', user, admin }, lifeMs);
  }
}

/** A certificate authority, made with openssl. */
export class Authority {
  readonly file: string;
  readonly #folder: string;
  readonly #name: string;

  constructor(folder: string, name = 'authority') {
    this.#folder = folder;
    this.#name = name;
    this.file = this.#create(name, [])['tls.cert.file'];
  }

  /** Gives the settings of one that has this certificate, and trusts this authority. */
  issue(name: string, names = 'IP:127.0.0.1'): Record<`tls.${'cert' | 'key' | 'ca'}.file`, string> {
    const signer = ['-CA', this.file, '-CAkey', join(this.#folder, `${this.#name}.key`)];
    const extensions = ['-addext', `subjectAltName=${names}`, '-addext', 'basicConstraints=CA:FALSE'];
    return { ...this.#create(name, [...signer, ...extensions]), 'tls.ca.file': this.file };
  }

  #create(name: string, args: string[]): Record<`tls.${'cert' | 'key'}.file`, string> {
    const [cert, key] = [join(this.#folder, `${name}.pem`), join(this.#folder, `${name}.key`)];
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' ');
    execFileSync('openssl', [...request, '-subj', `/CN=${name}`, '-keyout', key, '-out', cert, ...args], {
      stdio: 'pipe',
    });
    return { 'tls.cert.file': cert, 'tls.key.file': key };
  }
}
