import { availableParallelism } from 'node:os';
import { LRUCache } from 'lru-cache';
import { checkConfig, checkType } from '#common/arguments';
import { openGrpcChannel } from '#common/control/grpc-channel';
import { ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { INLINE_DOMAIN, inlineClusters } from '#common/runtime/inline-clusters';
import { ownPlace } from '#common/runtime/place';
import { systemRandom } from '#common/runtime/random';
import { TcpNetwork } from '#common/runtime/tcp-network';
import { Tls } from '#common/security/tls';
import { tokenOf } from '#common/security/token-setting';
import type { Settings } from '#common/settings/keys';
import { loadSettings } from '#common/settings/load';
import type { ClientOptions } from '../api.ts';
import type { FullHandle } from '../handle.ts';
import { type ClientEnvironment, Session, type SessionSource } from './session.ts';
import { Shared } from './shared.ts';
import { BackupRenewerThread } from './backup-renewer.ts';

const sessions = new Shared<Session>();
const warned = new LRUCache<string, true>({ max: 256 });
const renewers = new BackupRenewerThread(warn);

function warn(message: string): void {
  if (!warned.has(message)) process.emitWarning(message, 'ShoalWarning');
  warned.set(message, true);
}

/** The session for these options, on the real clock and network. A handle's master outranks only files and the environment. */
export function sessionFor(options: ClientOptions, handle?: FullHandle): SessionSource {
  checkType('master', options.master, 'string');
  if (options.master?.trim() === '') throw new ShoalError('INVALID_ARGUMENT', 'master must not be empty');
  checkType('token', options.token, 'string');
  checkConfig(options.config);
  const config = Object.entries(options.config ?? {});
  const isAboutMaster = ([key]: [string, unknown]): boolean =>
    /(^|rss\.)(master\.(address|host|port)|ha\.master\.hosts)$/.test(key);
  const master = options.master ?? (config.some(isAboutMaster) ? undefined : handle?.master);
  const overrides = Object.fromEntries(
    master === undefined
      ? config
      : [...config.filter((one) => !isAboutMaster(one)), ['rss.master.address', master]],
  );
  if (options.token !== undefined) overrides['rss.auth.token'] = options.token;
  const loaded = loadSettings({ role: 'client', overrides });
  loaded.warnings.forEach(warn);
  const needsTls = handle?.tls === true && loaded.sources['tls.enabled'] === 'default';
  const settings = needsTls ? { ...loaded.settings, 'tls.enabled': true } : loaded.settings;
  return (credential = tokenOf(settings)) =>
    sessions.acquire(JSON.stringify([settings, credential]), () => {
      const environment = {
        clock: systemClock,
        random: systemRandom,
        place: ownPlace(settings),
        cores: availableParallelism(),
        warn,
        credential,
      };
      return new Session(settings, { ...environment, ...transportFor(settings) });
    });
}

function transportFor(
  settings: Settings,
): Pick<ClientEnvironment, 'network' | 'channel' | 'newBackupRenewer'> {
  const { host } = settings['master.address'][0]!;
  const inline = inlineClusters.get(host);
  // An inline master stalls with its clients, and does not count that time, so they need no backup renewer.
  if (inline) return { network: inline.network, channel: inline.channel() };
  if (host.endsWith(INLINE_DOMAIN))
    throw new ShoalError(
      'INVALID_ARGUMENT',
      `${host} is an inline cluster that has stopped, or that another thread started`,
    );
  const tls = Tls.of(settings, { warn, info: () => undefined });
  return {
    network: new TcpNetwork('data', tls),
    channel: openGrpcChannel(settings['master.address'], tls),
    newBackupRenewer: () => renewers.add(tls),
  };
}
