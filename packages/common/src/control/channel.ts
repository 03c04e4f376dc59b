import type { ShoalError } from '../errors.ts';
import type { Directions, MasterList } from './master-list.ts';

/** The master's unary calls: each one's request and reply. */
export const METHODS = {
  JoinApplication: ['JoinApplicationRequest', 'ApplicationLease'],
  RenewApplication: ['ApplicationRequest', 'ApplicationLease'],
  GetLease: ['ApplicationRequest', 'ApplicationLease'],
  DeleteApplication: ['ApplicationRequest', 'Empty'],
  ListShuffles: ['ListShufflesRequest', 'ListShufflesReply'],
  CreateShuffle: ['CreateShuffleRequest', 'OpenShuffleReply'],
  OpenShuffle: ['ShuffleRequest', 'OpenShuffleReply'],
  WatchShuffle: ['WatchShuffleRequest', 'WatchShuffleReply'],
  SealShuffle: ['SealShuffleRequest', 'Empty'],
  Revive: ['ReviveRequest', 'Layout'],
  Commit: ['CommitRequest', 'CommitReply'],
  ReportProgress: ['ProgressReport', 'Empty'],
  Verify: ['VerifyRequest', 'VerifyReply'],
  SyncShuffle: ['ShuffleRequest', 'VerifyReply'],
  DeleteShuffle: ['ShuffleRequest', 'Empty'],
  GetStatus: ['Empty', 'ClusterStatus'],
  GetOverview: ['OverviewRequest', 'Overview'],
  ListEvents: ['ListRequest', 'ListEventsReply'],
  ListWorkers: ['ListRequest', 'ListWorkersReply'],
  ListDirectories: ['ListRequest', 'ListDirectoriesReply'],
  GetWorker: ['WorkerRequest', 'WorkerStatus'],
  Exclude: ['WorkerRequest', 'WorkerStatus'],
  Include: ['WorkerRequest', 'WorkerStatus'],
  Decommission: ['DecommissionRequest', 'DecommissionReply'],
  ListApplications: ['ListRequest', 'ListApplicationsReply'],
  GetApplication: ['ApplicationRequest', 'ApplicationStatus'],
  ListShuffleStatuses: ['ListRequest', 'ListShuffleStatusesReply'],
  InspectShuffle: ['ShuffleRequest', 'ShuffleReport'],
  ListLocations: ['ListRequest', 'ListLocationsReply'],
  ListPartitions: ['ListRequest', 'ListPartitionsReply'],
  ListQuotas: ['ListRequest', 'ListQuotasReply'],
  SetQuota: ['SetQuotaRequest', 'Empty'],
  ListSettings: ['ListRequest', 'ListSettingsReply'],
  SetSetting: ['Override', 'SettingStatus'],
  ReplaceMember: ['ReplaceMemberRequest', 'Empty'],
} as const;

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
  /** Called once, unless the link was closed from this side. */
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
  /** The signal aborts when the caller goes away. */
  handle(method: Method, request: Uint8Array, signal: AbortSignal, credential?: string): Promise<Uint8Array>;
  /** For a worker that has proved the secret, if there is one. */
  attach(link: Link): LinkListener;
  /** Only a master of a group has any. */
  directions?(): Directions;
}
