import type { Handlers } from '#common/control/channel';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import type {
  ClusterStatus,
  MasterStatus,
  OpenShuffleReply,
  ReplaceMemberRequest,
} from '#common/protocol/messages';
import type { Applications } from './applications.ts';
import type { Decommissioner } from './healing/decommissioner.ts';
import type { Verifier } from './healing/verifier.ts';
import type { Locations } from './shuffles/locations.ts';
import type { Shuffles } from './shuffles/shuffles.ts';
import type { Catalog } from './state/catalog.ts';
import type { ShuffleState } from './state/entities.ts';

/** What the leader of a group can do beyond a single master. */
export interface Group {
  masters(): MasterStatus[];
  replaceMember(request: ReplaceMemberRequest): Promise<void>;
}

interface HandlerParts {
  readonly group: Group | undefined;
  readonly catalog: Catalog;
  readonly applications: Applications;
  readonly shuffles: Shuffles;
  readonly locations: Locations;
  readonly verifier: Verifier;
  readonly decommissioner: Decommissioner;
  readonly status: () => ClusterStatus;
  /** Resolves once the workers have had time to find a master that has just started. */
  readonly workersBack: (signal: AbortSignal) => Promise<void>;
}

/** Routes each call to the part that answers it. */
export function masterHandlers(parts: HandlerParts): Handlers {
  const { catalog, applications, shuffles, locations, verifier, workersBack } = parts;
  const opened = (shuffle: ShuffleState): OpenShuffleReply => ({
    shape: shuffle.shape,
    maps: shuffle.maps,
    layout: locations.layout(shuffle),
    lease: applications.renew(shuffle.application),
  });
  return {
    JoinApplication: (request) => applications.join(request),
    RenewApplication: ({ application }) => applications.renew(catalog.application(application)),
    DeleteApplication({ application }) {
      if (catalog.applications.has(application)) applications.delete(catalog.application(application));
      return {};
    },
    ListShuffles: (request) => applications.list(request),

    async CreateShuffle(request, signal) {
      await workersBack(signal);
      try {
        return opened(await shuffles.create(request));
      } catch (error) {
        // A writer waits for workers that may come back. A new shuffle has nothing to lose by failing soon.
        throw hasCode(error, 'UNAVAILABLE') ? new ShoalError('NO_CAPACITY', messageOf(error)) : error;
      }
    },
    OpenShuffle: ({ shuffle }) => opened(catalog.shuffle(shuffle)),
    WatchShuffle: (request, signal) => shuffles.watch(request, signal),
    SealShuffle({ shuffle, maps }) {
      shuffles.seal(catalog.shuffle(shuffle), maps);
      return {};
    },
    async Revive(request, signal) {
      await workersBack(signal);
      return locations.revive(catalog.shuffle(request.shuffle), request);
    },
    Commit: (request) => ({ won: shuffles.commit(catalog.shuffle(request.shuffle), request) }),
    ReportProgress({ shuffle, finishedMaps }) {
      shuffles.reportProgress(catalog.shuffle(shuffle), finishedMaps);
      return {};
    },
    Verify: (request) => verifier.verify(catalog.shuffle(request.shuffle), request),
    async SyncShuffle({ shuffle }, signal) {
      await workersBack(signal);
      return verifier.sync(catalog.shuffle(shuffle));
    },
    DeleteShuffle({ shuffle }) {
      if (catalog.shuffles.has(shuffle)) shuffles.delete(catalog.shuffle(shuffle));
      return {};
    },

    GetStatus: parts.status,
    Decommission: ({ worker }) => parts.decommissioner.request(worker),
    async ReplaceMember(request) {
      if (!parts.group) throw new ShoalError('UNSUPPORTED', 'this master is not one of a group');
      await parts.group.replaceMember(request);
      return {};
    },
  };
}
