import type { ControlChannel } from '#common/control/channel';
import { MasterClient } from '#common/control/master-client';
import { ConnectionPool } from '#common/data/connection-pool';
import type { Clock } from '#common/runtime/clock';
import type { Network } from '#common/runtime/network';
import type { Random } from '#common/runtime/random';
import type { Settings } from '#common/settings/index';
import { SpareBuffers } from '../write/batch-memory.ts';
import { AvoidList } from './avoid-list.ts';
import type { Lease } from './lease.ts';
import { Shared } from './shared.ts';
import type { ShuffleView } from './shuffle-view.ts';

export interface ClientEnvironment {
  readonly clock: Clock;
  readonly random: Random;
  readonly network: Network;
  /** The session closes it. */
  readonly channel: ControlChannel;
  readonly warn: (message: string) => void;
}

/** Gives a session, and the function to call when done with it. */
export type SessionSource = () => { value: Session; release: () => void };

/** What a process's attachments with the same settings share: connections, leases and knowledge of shuffles. */
export class Session {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly random: Random;
  readonly warn: (message: string) => void;
  readonly master: MasterClient;
  readonly connections: ConnectionPool;
  readonly avoided: AvoidList;
  readonly spares: SpareBuffers;
  readonly leases = new Shared<Lease>();
  readonly views = new Shared<ShuffleView>();

  constructor(settings: Settings, { clock, random, network, channel, warn }: ClientEnvironment) {
    this.settings = settings;
    this.clock = clock;
    this.random = random;
    this.warn = warn;
    this.master = new MasterClient(channel, { clock, timeoutMs: settings['rpc.timeout'] });
    this.connections = new ConnectionPool(network, clock, settings['rpc.io.numConnectionsPerPeer']);
    this.avoided = new AvoidList(clock, settings['get.blacklist.delay']);
    this.spares = new SpareBuffers(settings['push.memory'] / 2);
  }

  close(): void {
    this.master.close();
    this.connections.close();
  }
}
