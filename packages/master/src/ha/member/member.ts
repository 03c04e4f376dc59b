import { existsSync } from 'node:fs';
import { rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import type { DaemonContext } from '#common/daemon';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { describeBytes } from '#common/quota';
import { systemClock } from '#common/runtime/clock';
import { abortable, checkAborted, ignore, seconds, sleep } from '#common/runtime/waiting';
import type { HaNode } from '#common/settings/ha-keys';
import type { Settings } from '#common/settings/keys';
import { seekAdmission } from './admission.ts';
import { EtcdProcess } from './etcd-process.ts';
import { etcdCommand, type MemberPlan, SOCKET_NAME } from './flags.ts';
import { askMembers, compareMembers, peerSocket } from './peers.ts';
import { SocketFolder } from './socket-folder.ts';
import { startTunnels, type Tunnels } from './tunnels.ts';

/** It replays its log first. */
const START_MS = 120_000;
const POLL_MS = 50;
const FIRST_RESTART_MS = 200;
const MAX_RESTART_MS = 5000;
/** etcd allocates two files of 64 MB for its log. */
const NEEDED_BYTES = 128 * 2 ** 20;

/** This master's own etcd member: started, checked against the settings, and started again when it dies. */
export class Member {
  readonly #settings: Settings;
  readonly #plan: MemberPlan;
  readonly #context: DaemonContext;
  readonly #log: Logger;
  readonly #folder: SocketFolder;
  readonly #stopping = new AbortController();
  #process: EtcdProcess | undefined;
  #tunnels: Tunnels | undefined;
  #problem: string | undefined;

  private constructor(settings: Settings, plan: MemberPlan, context: DaemonContext, folder: SocketFolder) {
    this.#settings = settings;
    this.#plan = plan;
    this.#context = context;
    this.#log = context.log;
    this.#folder = folder;
  }

  /** Resolves once it hears its peers, with or without a quorum. */
  static async start(settings: Settings, plan: MemberPlan, context: DaemonContext): Promise<Member> {
    const member = new Member(settings, plan, context, await SocketFolder.create(plan.dataDirectory));
    try {
      await member.#launch(context.signal).catch((error: unknown) => {
        if (!member.#process?.lostLog) throw error;
        return member.#launch(context.signal);
      });
      await member.#folder.removeEarlier();
      return member;
    } catch (error) {
      await member.stop();
      throw error;
    }
  }

  get endpoint(): string {
    return `unix:${join(this.#folder.shortPath, SOCKET_NAME)}`;
  }

  /** Why it is not running. */
  get problem(): string | undefined {
    return this.#problem;
  }

  async isRunning(node: HaNode): Promise<boolean> {
    return (await askMembers(this.#folder.shortPath, node)) !== undefined;
  }

  /** Returns once it is stopped, and rejects when another start cannot help. */
  async supervise(): Promise<void> {
    const { signal } = this.#stopping;
    for (let pauseMs = FIRST_RESTART_MS; !signal.aborted;) {
      try {
        if (this.#problem) {
          this.#log.error(`${this.#problem}; starting it again in ${seconds(pauseMs)}`);
          await sleep(systemClock, pauseMs, signal);
          await this.#launch(signal);
          this.#problem = undefined;
        }
        const startedAt = systemClock.now();
        const { reason } = await abortable(this.#process!.ended, signal);
        this.#problem = `etcd ${reason}${await this.#lackOfRoom()}`;
        if (systemClock.now() - startedAt > MAX_RESTART_MS) pauseMs = FIRST_RESTART_MS / 2;
      } catch (error) {
        if (hasCode(error, 'INVALID_CONFIG')) throw error;
        this.#problem = messageOf(error);
      }
      pauseMs = Math.min(pauseMs * 2, MAX_RESTART_MS);
    }
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#process?.stop();
    await this.#tunnels?.stop();
    await this.#folder.remove();
  }

  async #launch(signal: AbortSignal): Promise<void> {
    const { group, node, dataDirectory } = this.#plan;
    await this.#process?.stop();
    if (!existsSync(this.#folder.path)) {
      throw new ShoalError(
        'INVALID_CONFIG',
        `${dataDirectory} (rss.ha.storage.dir) was emptied or unmounted while its master ran: start the master again`,
      );
    }
    if (this.#process?.lostLog) {
      this.#log.warn(`the Raft log of node ${node.id} lacks what it once stored, so the node begins afresh`);
      await rm(join(dataDirectory, 'member'), { recursive: true, force: true });
      this.#process = undefined;
    }
    const folder = this.#folder.shortPath;
    for (const name of [SOCKET_NAME, peerSocket(node)]) await rm(join(folder, name), { force: true });
    await this.#tunnels?.stop();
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
    this.#process = new EtcdProcess(
      etcdCommand(this.#settings, this.#plan, state),
      this.#folder.path,
      (line) => {
        this.#log.warn(`etcd: ${line}`);
      },
    );
    await this.#awaitListening(this.#process, signal);
  }

  async #awaitListening({ ended }: EtcdProcess, signal: AbortSignal): Promise<void> {
    const { group, node, dataDirectory } = this.#plan;
    const failed = ended.then(async ({ runnable, reason }) => {
      throw runnable
        ? new ShoalError(
            'UNAVAILABLE',
            `the etcd member of node ${node.id} ${reason}${await this.#lackOfRoom()}`,
          )
        : this.#missing();
    });
    failed.catch(ignore);
    for (const deadline = systemClock.now() + START_MS; systemClock.now() < deadline;) {
      await Promise.race([failed, sleep(systemClock, POLL_MS, signal)]);
      const members = existsSync(join(this.#folder.path, SOCKET_NAME))
        ? await askMembers(this.#folder.shortPath, node)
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

  /** On a full disk, etcd's last words are often about a torn log, and not about the cause. */
  async #lackOfRoom(): Promise<string> {
    const [disk] = await Promise.allSettled([statfs(this.#plan.dataDirectory)]);
    const freeBytes = disk.status === 'fulfilled' ? disk.value.bavail * disk.value.bsize : Infinity;
    if (freeBytes >= NEEDED_BYTES) return '';
    return ` (the disk of rss.ha.storage.dir is full: it has ${describeBytes(freeBytes)} free, and etcd needs ${describeBytes(NEEDED_BYTES)})`;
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
