import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { DaemonProcess } from '#daemon/local/daemon-process';
import { background, isAlive, ROOT } from '../support/command.ts';
import { askMaster } from '../support/master-client.ts';
import { BridgedNetwork, type Namespace } from '../support/namespaces.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const MASTER = 'master.test:9097';
/** Far less than the two minutes for which Linux tries a silent address. */
const SOON = { timeout: 40_000, interval: 250 };

/** The processes that are waiting for a connection to be accepted. */
function dialing({ wrapper: [program, ...args] }: Namespace): string[] {
  const sockets = execFileSync(program!, [...args, 'ss', '-ntp', 'state', 'syn-sent'], { encoding: 'utf8' });
  return [...new Set(sockets.match(/pid=\d+/g))];
}

it('finds a master whose name has moved from a silent address: a job, a worker and a command', async () => {
  const network = await BridgedNetwork.create(3);
  onTestFinished(() => network.remove());
  const [old, next, others] = network.nodes as [Namespace, Namespace, Namespace];
  const home = temporaryFolder();
  const [hosts, go] = [join(home, 'hosts'), join(home, 'go')];
  const point = ({ address }: Namespace): void => writeFileSync(hosts, `${address} master.test\n`);
  // Each program sees the file in a mount namespace of its own.
  const mount = ['unshare', '--mount', 'sh', '-c', 'mount --bind "$0" /etc/hosts && exec "$@"', hosts];
  const wrapper = [...others.wrapper, ...mount];
  const startNode = (...args: string[]) =>
    background(wrapper[0]!, [...wrapper.slice(1), process.execPath, ...args], {
      cwd: ROOT,
      env: { GO: go, RSS_HOME: home },
    });
  const startDaemon = async (role: 'master' | 'worker', address: string, where: string[]) => {
    const config = {
      'master.address': address,
      'auth.enabled': false,
      [`${role}.prometheus.metric.port`]: 0,
      'worker.flush.queue.capacity': 32,
    };
    const daemon = new DaemonProcess({ role, home, config, wrapper: where });
    onTestFinished(async () => void (await daemon.kill()));
    await daemon.ready();
    return daemon;
  };

  point(old);
  const first = await startDaemon('master', `${old.address}:9097`, old.wrapper);
  await startDaemon('worker', MASTER, wrapper);
  const job = startNode('test/system/moved-master-client.js', MASTER);
  await expect.poll(() => job.output()).toContain('written');

  // The host still answers ARP, so nothing tells its peers that it has gone.
  old.cutOff();
  await first.kill();
  writeFileSync(go, '');
  const command = startNode('bin/shoal', 'status', '--master', MASTER, '--set', 'rss.rpc.timeout=35s');
  // The name moves only once all three are trying the old address anew.
  await expect.poll(() => dialing(others).length).toBe(3);
  await startDaemon('master', `${next.address}:9097`, next.wrapper);
  point(next);

  await expect.poll(() => job.output(), SOON).toContain('read kept');
  const workers = async () =>
    (await askMaster({ address: `${next.address}:9097` }, (master) => master.call('GetStatus', {}))).workers;
  await expect.poll(workers, SOON).toMatchObject([{ state: 'active' }]);
  // A socket that was left trying the old address would keep a process alive.
  await expect.poll(() => [job.pid, command.pid].filter(isAlive), SOON).toEqual([]);
  expect([await job.exited, await command.exited]).toEqual([0, 0]);
  await expect.poll(() => dialing(others)).toEqual([]);
});
