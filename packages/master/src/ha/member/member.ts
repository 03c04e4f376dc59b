import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { abortable, checkAborted, ignore, seconds, sleep } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/index';
import { seekAdmission } from './admission.ts';
import { EtcdProcess } from './etcd-process.ts';
import { etcdCommand, type MemberPlan, SOCKET_NAME } from './flags.ts';
import { askMembers, compareMembers } from './peers.ts';

/** It replays its log first. */
const START_MS = 120_000;
const POLL_MS = 50;
const FIRST_RESTART_MS = 200;
const MAX_RESTART_MS = 5000;

/** This master's own etcd member: started, checked against the settings, and started again when it dies. */
export class Member {
  readonly #settings: Settings;
  readonly #plan: MemberPlan;
  readonly #log: Logger;
  /** Only its owner can enter it. It is temporary because a socket's path must be short. */
  readonly #folder: string;
  readonly #stopping = new AbortController();
  #process: EtcdProcess | undefined;

  private constructor(settings: Settings, plan: MemberPlan, log: Logger, folder: string) {
    this.#settings = settings;
    this.#plan = plan;
    this.#log = log;
    this.#folder = folder;
  }

  /** Resolves once it hears its peers, with or without a quorum. */
  static async start(
    settings: Settings,
    plan: MemberPlan,
    log: Logger,
    signal: AbortSignal,
  ): Promise<Member> {
    const member = new Member(settings, plan, log, await mkdtemp(join(tmpdir(), 'shoal-etcd-')));
    try {
      await member.#launch(signal);
      return member;
    } catch (error) {
      await member.stop();
      throw error;
    }
  }

  get endpoint(): string {
    return `unix:${join(this.#folder, SOCKET_NAME)}`;
  }

  /** Returns once it is stopped, and rejects when another start cannot help. */
  async supervise(): Promise<void> {
    const { signal } = this.#stopping;
    for (let pauseMs = FIRST_RESTART_MS, problem = ''; !signal.aborted;) {
      try {
        if (problem) {
          this.#log.error(`${problem}; starting it again in ${seconds(pauseMs)}`);
          await sleep(systemClock, pauseMs, signal);
          await this.#launch(signal);
        }
        const startedAt = systemClock.now();
        problem = `etcd ${(await abortable(this.#process!.ended, signal)).reason}`;
        if (systemClock.now() - startedAt > MAX_RESTART_MS) pauseMs = FIRST_RESTART_MS / 2;
      } catch (error) {
        if (hasCode(error, 'INVALID_CONFIG')) throw error;
        problem = messageOf(error);
      }
      pauseMs = Math.min(pauseMs * 2, MAX_RESTART_MS);
    }
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#process?.stop();
    await rm(this.#folder, { recursive: true, force: true });
  }

  async #launch(signal: AbortSignal): Promise<void> {
    const { group, node, dataDirectory } = this.#plan;
    await this.#process?.stop();
    await mkdir(dataDirectory, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
      throw new ShoalError('INVALID_CONFIG', `cannot use rss.ha.storage.dir: ${messageOf(error)}`);
    });
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await rm(join(this.#folder, SOCKET_NAME), { force: true });
    const applicant = { group, node, log: this.#log, timeoutMs: this.#settings['rpc.timeout'] };
    const hasData = existsSync(join(dataDirectory, 'member', 'wal'));
    const state = hasData ? 'existing' : await seekAdmission(applicant, signal);
    checkAborted(signal);
    this.#process = new EtcdProcess(etcdCommand(this.#settings, this.#plan, state), this.#folder, (line) => {
      this.#log.warn(`etcd: ${line}`);
    });
    await this.#awaitListening(this.#process, signal);
  }

  async #awaitListening({ ended }: EtcdProcess, signal: AbortSignal): Promise<void> {
    const { group, node, dataDirectory } = this.#plan;
    const failed = ended.then(({ runnable, reason }) => {
      throw runnable
        ? new ShoalError('UNAVAILABLE', `the etcd member of node ${node.id} ${reason}`)
        : this.#missing();
    });
    failed.catch(ignore);
    for (const deadline = systemClock.now() + START_MS; systemClock.now() < deadline;) {
      await Promise.race([failed, sleep(systemClock, POLL_MS, signal)]);
      // It makes the socket after it has its peer port, so no other program is answering there.
      const members = existsSync(join(this.#folder, SOCKET_NAME)) ? await askMembers(node) : undefined;
      if (!members) continue;
      for (const { id } of compareMembers(group, members, dataDirectory)) {
        this.#log.warn(`rss.ha.nodes.${group.serviceId} lists ${id}, which is not a member now`);
      }
      return;
    }
    throw new ShoalError(
      'TIMEOUT',
      `the etcd member of node ${node.id} did not start within ${seconds(START_MS)}`,
    );
  }

  #missing(): ShoalError {
    return new ShoalError(
      'INVALID_CONFIG',
      `rss.ha.enable needs the program ${this.#settings['ha.etcd.program']}, which cannot be run. Install etcd 3.4 or ` +
        'later (on Debian and Ubuntu: apt-get install etcd-server), name it in rss.ha.etcd.program, or use an ' +
        'existing cluster through rss.ha.etcd.endpoints',
    );
  }
}
