import type { Method, ReplyName, RequestName } from '#common/control/channel';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import type {
  Init,
  MasterStatus,
  Message,
  OpenShuffleReply,
  ReplaceMemberRequest,
} from '#common/protocol/messages';
import type { Applications } from './applications.ts';
import type { ConsoleLink } from './console-link.ts';
import type { Verifier } from './healing/verifier.ts';
import type { Recorder } from './history/recorder.ts';
import type { Allowances } from './quotas/allowances.ts';
import type { Caller } from './security/access.ts';
import { checkReadable } from './shuffles/codecs.ts';
import type { Locations } from './shuffles/locations.ts';
import type { Shuffles } from './shuffles/shuffles.ts';
import type { Catalog } from './state/catalog.ts';
import type { ShuffleState } from './state/entities.ts';
import type { KeyValueStore } from './store/key-value-store.ts';
import type { Reachability } from './workers/reachability.ts';

export interface Call {
  readonly caller: Caller;
  readonly signal: AbortSignal;
  /** This is the `HOST:PORT` by which the caller says that it reached this master. */
  readonly dialled: string | undefined;
}

export type Handlers = {
  [M in Method]: (
    request: Message<RequestName<M>>,
    call: Call,
  ) => Init<ReplyName<M>> | Promise<Init<ReplyName<M>>>;
};

export type JobMethod =
  | `${'Join' | 'Renew' | 'Delete'}Application`
  | `${'Create' | 'Open' | 'Watch' | 'Seal' | 'Sync' | 'Delete'}Shuffle`
  | (
      | 'GetLease'
      | 'ListShuffles'
      | 'Revive'
      | 'Commit'
      | 'CommitMany'
      | 'ReportProgress'
      | 'Verify'
      | 'ReplaceMember'
    );

/** What the leader of a group can do beyond a single master. */
export interface Group {
  masters(): MasterStatus[];
  /** Gives the newest format of the store that every live master reads. */
  format(): number;
  /** Whether a master that is up cannot read the newest format. One that is down does not count. */
  hasOlderMaster(): boolean;
  replaceMember(request: ReplaceMemberRequest): Promise<void>;
}

interface HandlerParts {
  readonly group: Group | undefined;
  readonly consoleLink: ConsoleLink | undefined;
  readonly catalog: Catalog;
  readonly applications: Applications;
  readonly shuffles: Shuffles;
  readonly locations: Locations;
  readonly verifier: Verifier;
  readonly recorder: Recorder;
  readonly allowances: Allowances;
  readonly reachability: Reachability;
  readonly store: Pick<KeyValueStore, 'shortage'>;
  /** Resolves once the workers have had time to find a master that has just started. */
  readonly workersBack: (signal: AbortSignal) => Promise<void>;
}

/** Routes each call of a job, or of another master, to the part that answers it. */
export function jobHandlers(parts: HandlerParts): Pick<Handlers, JobMethod> {
  const { catalog, applications, shuffles, locations, verifier, workersBack } = parts;
  const opened = (shuffle: ShuffleState): OpenShuffleReply => ({
    shape: shuffle.shape,
    maps: shuffle.maps,
    layout: locations.layout(shuffle),
    lease: applications.renew(shuffle.application),
  });
  return {
    JoinApplication(request, { caller, dialled }) {
      const lease = applications.join(caller.user, request);
      return { ...lease, console: parts.consoleLink?.(lease.application, dialled) };
    },
    RenewApplication({ application, fallbacks }) {
      const found = catalog.application(application);
      applications.noteFallbacks(found, fallbacks);
      return applications.renew(found);
    },
    GetLease: ({ application }) => applications.lease(catalog.application(application)),
    DeleteApplication({ application, fallbacks }, { caller }) {
      const found = catalog.applications.get(application);
      if (!found) return {};
      applications.noteFallbacks(found, fallbacks);
      applications.delete(found, caller.user === found.record.user ? 'finished' : 'removed');
      return {};
    },
    ListShuffles: (request) => applications.list(request),

    async CreateShuffle(request, { signal }) {
      await workersBack(signal);
      const shortage = parts.store.shortage?.();
      if (shortage) throw new ShoalError('NO_CAPACITY', `the master takes no new shuffles: ${shortage}`);
      try {
        return opened(await shuffles.create(request));
      } catch (error) {
        // A writer waits for workers that may come back. A new shuffle has nothing to lose by failing soon.
        throw hasCode(error, 'UNAVAILABLE') ? new ShoalError('NO_CAPACITY', messageOf(error)) : error;
      }
    },
    OpenShuffle({ shuffle, features }) {
      const found = catalog.shuffle(shuffle);
      checkReadable(found.shape, features);
      return opened(found);
    },
    WatchShuffle(request, { signal }) {
      parts.reachability.complained(catalog.shuffle(request.shuffle).application, request.avoid);
      return shuffles.watch(request, signal);
    },
    SealShuffle({ shuffle, maps }) {
      shuffles.seal(catalog.shuffle(shuffle), maps);
      return {};
    },
    async Revive(request, { signal }) {
      await workersBack(signal);
      return locations.reviveForWriter(catalog.shuffle(request.shuffle), request, signal);
    },
    Commit: (request) => ({ won: shuffles.commit(catalog.shuffle(request.shuffle), request) }),
    CommitMany: ({ shuffle, commits }) => ({
      results: shuffles.commitMany(catalog.shuffle(shuffle), commits),
    }),
    ReportProgress({ shuffle, finishedMaps }) {
      shuffles.reportProgress(catalog.shuffle(shuffle), finishedMaps);
      return {};
    },
    async Verify(request) {
      const shuffle = catalog.shuffle(request.shuffle);
      const reply = await verifier.verify(shuffle, request);
      parts.recorder.verified(shuffle, reply);
      return reply;
    },
    async SyncShuffle({ shuffle }, { signal }) {
      await workersBack(signal);
      return verifier.sync(catalog.shuffle(shuffle));
    },
    DeleteShuffle({ shuffle }) {
      const found = catalog.shuffles.get(shuffle);
      if (!found) return {};
      shuffles.delete(found);
      parts.allowances.freed(found.application);
      return {};
    },

    async ReplaceMember(request) {
      if (!parts.group) throw new ShoalError('UNSUPPORTED', 'this master is not one of a group');
      await parts.group.replaceMember(request);
      return {};
    },
  };
}
