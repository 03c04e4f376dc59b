import { join } from 'node:path';
import { formatAddress } from '#common/address';
import { openGrpcChannel } from '#common/control/grpc-channel';
import type { Daemon, DaemonContext } from '#common/daemon';
import { ShoalError } from '#common/errors';
import { Meter } from '#common/metrics';
import type { ObjectStore } from '#common/remote/object-store';
import { systemClock } from '#common/runtime/clock';
import { resolveBindHost } from '#common/runtime/exposure';
import { systemRandom } from '#common/runtime/random';
import { ignore } from '#common/runtime/waiting';
import { readPems } from '#common/security/tls';
import type { HaGroup } from '#common/settings/ha-keys';
import type { Settings } from '#common/settings/keys';
import { consoleLink } from '../console-link.ts';
import { listen } from '../grpc/listen.ts';
import type { Group } from '../handlers.ts';
import { gaugeLeadership } from '../metrics.ts';
import { ownCalls } from '../own-calls.ts';
import { auditLog } from '../security/audit-log.ts';
import { STATE_FORMAT } from '../state/keys.ts';
import { Candidate } from './candidate.ts';
import { prefixesOf } from './etcd/etcd-store.ts';
import { Etcd } from './etcd/etcd.ts';
import { LeaseKeeper } from './etcd/lease-keeper.ts';
import { lead } from './lead.ts';
import { LeaderRouter } from './leader-router.ts';
import { Member } from './member/member.ts';
import { replaceMember, yieldRaftLeadership } from './member/membership.ts';
import { memberName } from './member/peers.ts';
import { findOwnNode } from './own-node.ts';
import { Roster } from './roster.ts';
import { SingleStore } from './single-store.ts';

/** With a quorum running, an election takes less than this. */
const JOIN_MS = 10_000;

/** Assembles one master of a group, on the real clock, disk and network. */
export async function startGroupMaster(
  settings: Settings,
  ha: NonNullable<Settings['ha']>,
  context: DaemonContext,
  remote: ObjectStore | undefined,
): Promise<Daemon> {
  const { log } = context;
  const { node, address: own } = await findOwnNode(settings, ha);
  const bindHost = await resolveBindHost(settings['bind.host'] ?? own.host, settings);
  const single = await SingleStore.find(settings['master.storage.dir']);
  const pems = readPems(settings);
  const router = new LeaderRouter();
  const server = await listen(router, { host: bindHost, port: own.port }, settings, context);
  const address = (router.address = formatAddress({
    host: settings['advertise.host'] ?? own.host,
    port: server.port,
  }));
  const self = { node: node?.id ?? settings['ha.node.id'] ?? address, address };

  const external = settings['ha.etcd.endpoints'];
  const dataDirectory = join(settings['ha.storage.dir'], self.node);
  const plan = { group: ha, node: node!, dataDirectory, bindHost, masterAddress: address };
  const member = await (external ? undefined : Member.start(settings, plan, context))?.catch(
    (error: unknown) => {
      server.close();
      throw error;
    },
  );
  const endpoints = external ?? [member!.endpoint];
  const etcd = new Etcd(endpoints, pems);
  const leases = new LeaseKeeper(etcd, { endpoints, pems });
  const runningNodes = (): Promise<string[]> => (member ? nodesThatAnswer(member, ha) : Promise.resolve([]));
  const group: Group = {
    masters: () => router.roster.statuses(ha.nodes.map(({ id }) => id)),
    format: () => router.roster.format(ha.nodes.map(({ id }) => id)),
    hasOlderMaster: () => router.roster.masters.some(({ format }) => format < STATE_FORMAT),
    async replaceMember(request) {
      if (!member) throw new ShoalError('UNSUPPORTED', 'these masters do not run their own etcd');
      await replaceMember(etcd, ha, request, member.isRunning.bind(member));
    },
  };

  const began = registerMetrics(router, context);
  const audit = auditLog(settings['audit.file'], log);
  const link = consoleLink(settings, context, { listed: own.host, bound: bindHost });
  const toLeader = openGrpcChannel(
    [{ ...own, host: settings['advertise.host'] ?? own.host, port: server.port }],
    context.tls,
  );
  const stopping = new AbortController();
  const candidate = new Candidate({
    etcd,
    leases,
    prefixes: prefixesOf(ha.serviceId),
    self,
    router,
    log,
    single,
    runningNodes,
    lead: (store, term) =>
      lead({ ...context, settings, router, group, audit, remote, began, consoleLink: link }, store, term),
  });
  const running = candidate.run(stopping.signal);

  const awaitPlace = async (): Promise<void> => {
    if (member && (await runningNodes()).length <= ha.nodes.length / 2) return;
    await Promise.all([
      router.settled(JOIN_MS, stopping.signal),
      candidate.carriedOver(JOIN_MS, stopping.signal),
    ]);
  };
  return {
    bindHost,
    address,
    started: awaitPlace(),
    ended: Promise.race([running, ...(member ? [member.supervise()] : [])]),
    notReady: () => router.problem && (member?.problem ?? router.problem),
    notice: () => router.problem && `waiting for ${member ? 'its peers' : 'etcd'} (${router.problem})`,
    callsAs: ownCalls(router, () => (router.term ? undefined : toLeader)),
    async status(user) {
      const term = await router.confirmedTerm();
      if (term) return { ...term.master.status(user), node: self.node, role: 'leader' };
      const follows = router.directions().leader !== undefined;
      const masters = follows ? group.masters() : new Roster().statuses(ha.nodes.map(({ id }) => id));
      return { masters, node: self.node, role: follows ? 'follower' : 'waiting' };
    },
    async stop() {
      const live = ha.nodes.filter(({ id }) => router.roster.masters.some((master) => master.node === id));
      if (member && live.length > 1) {
        await yieldRaftLeadership(
          etcd,
          live.map((one) => memberName(ha, one)),
        ).catch(ignore);
      }
      stopping.abort();
      toLeader.close();
      server.close();
      // A failure was reported through `ended`.
      await running.catch(ignore);
      await leases.close();
      etcd.close();
      remote?.close();
      await member?.stop();
    },
  };
}

async function nodesThatAnswer(member: Member, { nodes }: HaGroup): Promise<string[]> {
  const answers = await Promise.all(nodes.map((node) => member.isRunning(node)));
  return nodes.filter((_, index) => answers[index]).map(({ id }) => id);
}

/** Gives what to call when a term begins. */
function registerMetrics(router: LeaderRouter, { registry }: DaemonContext): () => void {
  const meter = new Meter({
    registry,
    prefix: 'shoal_master',
    clock: systemClock,
    random: systemRandom,
    sampleRate: 1,
  });
  gaugeLeadership(meter, { leads: () => router.term !== undefined, hasLeader: () => !router.problem });
  const terms = meter.counter('terms_total', 'Times that this master has become the leader.');
  return () => {
    terms.inc();
  };
}
