import { waitFor } from '../../support/cluster-state.ts';
import type { Program, Yarn } from './yarn.ts';

/** A client's process, and the YARN application that it has started. */
export class Submission {
  protected readonly yarn: Yarn;
  readonly #client: Program;

  constructor(yarn: Yarn, client: Program) {
    this.yarn = yarn;
    this.#client = client;
  }

  /** What the ids of its application, containers and jobs share, such as `_1700000000000_0001`. */
  get serial(): string {
    return /application(_\d+_\d{4})/.exec(this.output)?.[1] ?? '_unknown';
  }

  /** What its user sees. */
  get output(): string {
    return this.#client.output();
  }

  get appMasterLog(): string {
    return this.yarn.logs(new RegExp(`container${this.serial}_\\d+_000001/(syslog.*|stderr)$`));
  }

  /** Every log of its containers, and its history and configuration as Hadoop keeps them. */
  get records(): string {
    return this.yarn.logs(new RegExp(`${this.serial}(?!.*\\.crc$)`));
  }

  async succeeded(): Promise<this> {
    if ((await this.#client.exited) === 0) return this;
    throw new Error(`the job has failed:\n${this.output.slice(-5000)}\n${this.appMasterLog.slice(-5000)}`);
  }

  /** Gives what the pattern captures of the client's output. */
  async failedWith(pattern: RegExp): Promise<string> {
    if ((await this.#client.exited) === 0) throw new Error('the job has succeeded');
    return pattern.exec(this.output)?.[1] ?? this.output;
  }

  logged(text: RegExp, times = 1): Promise<void> {
    return waitFor(
      String(text),
      () => this.appMasterLog.split(text).length <= times && `the client says: ${this.output.slice(-3000)}`,
      600_000,
    );
  }
}
