import { addresses, host } from './address-types.ts';
import { derived, setting } from './declaration.ts';
import { logRules } from './log-rules.ts';
import { duration, flag, integer, name, path, port, share, size } from './value-types.ts';

export const CLUSTER_KEYS = {
  'master.address': derived(
    addresses,
    '`rss.master.host` and `rss.master.port`',
    'Where the master is found, or some masters of a group. A single master listens on the first address.',
  ),
  'master.host': setting(host, '127.0.0.1', 'The host of `rss.master.address`, on its own.'),
  'master.port': setting(
    port,
    '9097',
    'The port of `rss.master.address`, on its own. With 0 the master picks a free one.',
  ),
  'cluster.name': setting(name, 'default', 'A directory that belongs to another cluster is refused.'),
  'host.id': derived(name, "the kernel's boot id", 'Processes with the same id count as being on one host.'),
  'worker.rack': derived(
    name,
    'none',
    "This host's rack. A client without it takes that of a worker on its host.",
  ),
  'bind.host': derived(
    host,
    "the master's host; on a worker, the local address that reaches the master",
    'The address that a daemon listens on.',
  ),
  'advertise.host': derived(
    host,
    'as `rss.bind.host`',
    "The name that others dial. It is not a worker's identity, which is stored in its directories.",
  ),
  'log.levels': derived(
    logRules,
    '`--log-level`',
    'Levels for the [modules](operations.md#logs) that match. The last match counts.',
  ),
};

export const MASTER_KEYS = {
  'master.storage.dir': derived(path, '`data/master`', "Where the master's state is stored."),
  'master.port.maxretry': setting(
    integer(0, 3600),
    '1',
    "Further tries to bind each of the master's ports, a second apart. It never moves to another port, where clients could not find it.",
  ),
  'worker.timeout': setting(duration(), '120s', 'Silence after which a worker is lost.'),
  'application.timeout': setting(
    duration(),
    '120s',
    "Silence after which an application's shuffles are removed.",
  ),
  'history.maxAge': setting(
    duration({ min: 1000, max: 3650 * 86_400_000 }),
    '7d',
    'How long the [history](history.md) keeps finished applications, events and administrative acts.',
  ),
  'history.maxApplications': setting(
    integer(0, 300_000),
    '100000',
    'How many finished applications it keeps. With 0, applications are not recorded.',
  ),
  'history.maxEvents': setting(
    integer(1, 50_000),
    '10000',
    'How many events it keeps, and as many administrative acts.',
  ),
  'history.maxSize': setting(
    size({ min: 1024, max: 2 ** 30 }),
    '256m',
    'How much the records of finished applications may take up. The oldest go first.',
  ),
};

export const METRICS_KEYS = {
  'metrics.system.enable': setting(flag, 'true', 'With `false` there are no metrics. Health and REST stay.'),
  'metrics.system.sample.rate': setting(share, '1', 'Share of operations that are timed.'),
  'http.live.interval': setting(
    duration({ min: 100, max: 60_000 }),
    '1s',
    "Time between the messages of the live statistics, and so between the console's updates.",
  ),
  'master.prometheus.metric.port': setting(port, '9098', "The master's HTTP port. 0 picks a free one."),
  'worker.prometheus.metric.port': setting(
    port,
    '9096',
    "A worker's HTTP port. 0 picks a free one. The default is 10 higher for each further `WORKER_INSTANCE`.",
  ),
};
