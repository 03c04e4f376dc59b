import { openGrpcChannel } from '#common/control/grpc-channel';
import { ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { systemRandom } from '#common/runtime/random';
import { TcpNetwork } from '#common/runtime/tcp-network';
import { loadSettings } from '#common/settings/index';
import type { ClientOptions } from '../api.ts';
import { Session, type SessionSource } from './session.ts';
import { Shared } from './shared.ts';

const sessions = new Shared<Session>();
const warned = new Set<string>();

function warn(message: string): void {
  if (!warned.has(message)) process.emitWarning(message, 'ShoalWarning');
  warned.add(message);
}

/** The session for these options, on the real clock and network. `knownMaster` outranks only files and the environment. */
export function sessionFor(options: ClientOptions | undefined, knownMaster?: string): SessionSource {
  if (typeof options !== 'object') throw new ShoalError('INVALID_ARGUMENT', 'the options must be an object');
  const config = Object.entries(options.config ?? {});
  const isAboutMaster = ([key]: [string, unknown]): boolean =>
    /(^|rss\.)(master\.(address|host|port)|ha\.master\.hosts)$/.test(key);
  const master = options.master ?? (config.some(isAboutMaster) ? undefined : knownMaster);
  const overrides = Object.fromEntries(
    master === undefined
      ? config
      : [...config.filter((one) => !isAboutMaster(one)), ['rss.master.address', master]],
  );
  const { settings, warnings } = loadSettings({ role: 'client', overrides });
  warnings.forEach(warn);
  return () =>
    sessions.acquire(JSON.stringify(settings), () => {
      const channel = openGrpcChannel(settings['master.address']);
      return new Session(settings, {
        clock: systemClock,
        random: systemRandom,
        network: new TcpNetwork(),
        channel,
        warn,
      });
    });
}
