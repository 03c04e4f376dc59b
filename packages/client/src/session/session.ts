import type { ControlChannel } from '#common/control/channel';
import { MasterClient } from '#common/control/master-client';
import { passAuthenticator } from '#common/data/authenticator';
import { ConnectionPool } from '#common/data/connection-pool';
import type { Clock } from '#common/runtime/clock';
import type { Network } from '#common/runtime/network';
import type { Place } from '#common/runtime/place';
import type { Random } from '#common/runtime/random';
import { runningClock } from '#common/runtime/running-clock';
import type { Settings } from '#common/settings/keys';
import { SpareBuffers } from '../write/batch-memory.ts';
import { AvoidList } from './avoid-list.ts';
import type { BackupRenewer, Lease } from './lease.ts';
import { Shared } from './shared.ts';

export interface ClientEnvironment {
  readonly clock: Clock;
  readonly random: Random;
  readonly network: Network;
  /** The session closes it. */
  readonly channel: ControlChannel;
  readonly warn: (message: string) => void;
  /** Without it, a lease is renewed only while this thread's timers run. */
  readonly newBackupRenewer?: () => BackupRenewer;
  readonly place?: Place;
  /** Default: 1. */
  readonly cores?: number;
  /** A user's token, or an application's credential. */
  readonly credential?: string | undefined;
}

/** Gives a session, for an application's credential or else the user's token, and the function to call when done. */
export type SessionSource = (credential?: string) => { value: Session; release: () => void };

/** What a process's attachments with the same settings and credential share: connections, leases and knowledge of shuffles. */
export class Session {
  readonly settings: Settings;
  /** It leaves out this process's stalls, so that no deadline holds them against the cluster. */
  readonly clock: Clock;
  /** It goes on through stalls, as the master's does. */
  readonly realClock: Clock;
  readonly random: Random;
  readonly warn: (message: string) => void;
  readonly newBackupRenewer: (() => BackupRenewer) | undefined;
  readonly place: Place;
  readonly cores: number;
  readonly master: MasterClient;
  readonly connections: ConnectionPool;
  readonly avoided: AvoidList;
  readonly spares: SpareBuffers;
  readonly leases = new Shared<Lease>();
  /** Gives the pass to show to workers, from the latest lease. */
  pass = (): string => '';

  constructor(
    settings: Settings,
    {
      clock: realClock,
      random,
      network,
      channel,
      warn,
      newBackupRenewer,
      place,
      cores = 1,
      credential,
    }: ClientEnvironment,
  ) {
    this.settings = settings;
    const clock = (this.clock = runningClock(realClock));
    this.realClock = realClock;
    this.random = random;
    this.warn = warn;
    this.newBackupRenewer = newBackupRenewer;
    this.cores = cores;
    this.place = place ?? { hostId: '', rack: '' };
    this.master = new MasterClient(channel, { clock, timeoutMs: settings['rpc.timeout'], credential });
    this.connections = new ConnectionPool(network, clock, settings['rpc.io.numConnectionsPerPeer'], () =>
      passAuthenticator(() => this.pass()),
    );
    this.avoided = new AvoidList(clock, settings['get.blacklist.delay']);
    this.spares = new SpareBuffers(settings['push.memory'] / 2);
  }

  close(): void {
    this.master.close();
    this.connections.close();
  }
}
