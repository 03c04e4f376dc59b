import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Logger } from 'pino';
import type { DaemonContext } from '#common/daemon';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { abortable, checkAborted, ignore, seconds, sleep } from '#common/runtime/waiting';
import type { HaNode } from '#common/settings/ha-group';
import type { Settings } from '#common/settings/index';
import { seekAdmission } from './admission.ts';
import { EtcdProcess } from './etcd-process.ts';
import { etcdCommand, type MemberPlan, SOCKET_NAME } from './flags.ts';
import { askMembers, compareMembers, peerSocket } from './peers.ts';
import { startTunnels, type Tunnels } from './tunnels.ts';

/** It replays its log first. */
const START_MS = 120_000;
const POLL_MS = 50;
const FIRST_RESTART_MS = 200;
const MAX_RESTART_MS = 5000;

/** This master's own etcd member: started, checked against the settings, and started again when it dies. */
export class Member {
  readonly #settings: Settings;
  readonly #plan: MemberPlan;
  readonly #context: DaemonContext;
  readonly #log: Logger;
  /** Only its owner can enter it. It is temporary because a socket's path must be short. */
  readonly #folder: string;
  readonly #stopping = new AbortController();
  #process: EtcdProcess | undefined;
  #tunnels: Tunnels | undefined;

  private constructor(settings: Settings, plan: MemberPlan, context: DaemonContext, folder: string) {
    this.#settings = settings;
    this.#plan = plan;
    this.#context = context;
    this.#log = context.log;
    this.#folder = folder;
  }

  /** Resolves once it hears its peers, with or without a quorum. */
  static async start(settings: Settings, plan: MemberPlan, context: DaemonContext): Promise<Member> {
    const member = new Member(settings, plan, context, await mkdtemp(join(tmpdir(), 'shoal-etcd-')));
    try {
      await member.#launch(context.signal);
      return member;
    } catch (error) {
      await member.stop();
      throw error;
    }
  }

  get endpoint(): string {
    return `unix:${join(this.#folder, SOCKET_NAME)}`;
  }

  async isRunning(node: HaNode): Promise<boolean> {
    return (await askMembers(this.#folder, node)) !== undefined;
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
    await this.#tunnels?.stop();
    await rm(this.#folder, { recursive: true, force: true });
  }

  async #launch(signal: AbortSignal): Promise<void> {
    const { group, node, dataDirectory } = this.#plan;
    await this.#process?.stop();
    await mkdir(dataDirectory, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
      throw new ShoalError('INVALID_CONFIG', `cannot use rss.ha.storage.dir: ${messageOf(error)}`);
    });
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    for (const name of [SOCKET_NAME, peerSocket(node)]) await rm(join(this.#folder, name), { force: true });
    await this.#tunnels?.stop();
    const folder = this.#folder;
    this.#tunnels = await startTunnels({ settings: this.#settings, plan: this.#plan, folder }, this.#log);
    const applicant = {
      group,
      node,
      folder,
      context: this.#context,
      timeoutMs: this.#settings['rpc.timeout'],
    };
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
      const members = existsSync(join(this.#folder, SOCKET_NAME))
        ? await askMembers(this.#folder, node)
        : undefined;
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
