import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { MasterClient } from './control/master-client.ts';
import type { Departure, Vitals } from './protocol/messages.ts';
import type { Keyring } from './security/keyring.ts';
import type { Tls } from './security/tls.ts';
import type { LiveSettings } from './settings/live.ts';

export type DaemonRole = 'master' | 'worker';

/** What the process says of itself. Its times are totals since it started. */
export interface ProcessReading extends Pick<
  Vitals,
  'version' | 'httpPort' | 'memoryBytes' | 'maxDescriptors'
> {
  readonly cpuSeconds: number;
  /** The main thread was at work for this long. */
  readonly busySeconds: number;
}

/** What the process around a master or a worker gives it. */
export interface DaemonContext {
  readonly log: Logger;
  readonly live: LiveSettings;
  readonly registry: Registry;
  /** This is left out where the daemon shares its process. */
  readonly readProcess?: () => ProcessReading;
  /** Gives the port of the process's HTTP server, or 0 until that listens. */
  readonly httpPort?: () => number;
  /** The signal is aborted when the process is told to stop, which also ends a start that is under way. */
  readonly signal: AbortSignal;
  /** An open cluster has no keyring. */
  readonly keyring: Keyring | undefined;
  readonly tls: Tls | undefined;
}

/** A running master or worker. */
export interface Daemon {
  /** The address that it listens on, which its HTTP server shares. */
  readonly bindHost: string;
  /** Where it is reached: a master's gRPC port, or a worker's push port. */
  readonly address: string;
  /** Resolves once it can first serve, and rejects with the reason if it never will. */
  readonly started: Promise<void>;
  /** Resolves when it asks to exit (it was decommissioned), and rejects when it cannot go on. */
  readonly ended: Promise<void>;
  /** Why it cannot serve now, or undefined when it can. */
  notReady(): string | undefined;
  /** Tells the person who started it what it waits for, if anything. */
  readonly notice?: () => string | undefined;
  /** The body of `GET /api/v1/status`. Given a user, it leaves out what is others'. */
  status(user?: string): object | Promise<object>;
  /** A master makes calls to the leader with an HTTP caller's token. */
  readonly callsAs?: (token: string | undefined) => Pick<MasterClient, 'call'>;
  /** A worker gives its data to others before it stops, unless the signal aborts. A second call may make it go for good. */
  readonly handOver?: (departure: Exclude<Departure, 'STAYING'>, signal: AbortSignal) => Promise<void>;
  stop(): Promise<void>;
}
