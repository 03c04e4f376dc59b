import type { ShoalError } from '../errors.ts';
import type { METHODS } from '../protocol/generated/descriptor.ts';
import type { Directions, MasterList } from './master-list.ts';

export type Method = keyof typeof METHODS;
export type RequestName<M extends Method> = (typeof METHODS)[M][0];
export type ReplyName<M extends Method> = (typeof METHODS)[M][1];

/** One end of the stream between a worker and the master. */
export interface Link {
  send(message: Uint8Array): void;
  /** On the master's end, an error is passed on to the worker. */
  close(error?: ShoalError): void;
}

export interface LinkListener {
  message(message: Uint8Array): void;
  /** This is called once, unless the link was closed from this side. */
  closed(error: ShoalError): void;
}

/** Carries encoded messages to the master. Failing to reach it is an UNAVAILABLE error. */
export interface ControlChannel {
  readonly masters: MasterList;
  call(
    method: Method,
    request: Uint8Array,
    timeoutMs: number,
    signal?: AbortSignal,
    credential?: string,
  ): Promise<Uint8Array>;
  attach(listener: LinkListener, credential?: string): Link;
  close(): void;
}

/** The master, as its transport sees it. */
export interface ControlService {
  /** Refuses a caller before the request is read. `handle` does not rely on it. */
  screen(method: Method, credential: string | undefined): Promise<void>;
  /** The signal aborts when the caller goes away. `dialled` is the `HOST:PORT` that the caller says it called. */
  handle(
    method: Method,
    request: Uint8Array,
    signal: AbortSignal,
    credential?: string,
    dialled?: string,
  ): Promise<Uint8Array>;
  /** Takes the stream of a worker that has proved the secret, if there is one. */
  attach(link: Link): LinkListener;
  /** Only a master of a group has any. */
  directions?(): Directions;
}
