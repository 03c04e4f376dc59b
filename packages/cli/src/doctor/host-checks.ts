import { randomUUID } from 'node:crypto';
import { rm, stat, statfs, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { DaemonRole } from '#common/daemon';
import { hasCode, messageOf } from '#common/errors';
import { describeBytes } from '#common/quota';
import { systemClock } from '#common/runtime/clock';
import { readSpace, reserveBytes } from '#common/runtime/file-system-space';
import { within } from '#common/runtime/waiting';
import { Keyring } from '#common/security/keyring';
import { Tls } from '#common/security/tls';
import type { Settings } from '#common/settings/keys';
import { descriptorLimit } from '#daemon/metrics/process';
import { loadFromFlags, type SettingsFlags } from '../options/settings.ts';
import { attempt, type Finding, judgeDescriptors, type Verdict } from './finding.ts';

const TMPFS = 0x01021994;

/** Whether these daemons could run on this host, as this user. */
export async function checkHost(
  roles: readonly DaemonRole[],
  flags: SettingsFlags,
  settings: Settings,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const devices = new Map<number, string>();
  const checkFolder = async (path: string, seen?: typeof devices): Promise<void> => {
    const checking = (): Promise<Verdict> =>
      within(
        systemClock,
        settings['worker.status.check.timeout'],
        'the check',
        checkDirectory(path, settings, seen),
      );
    findings.push(await attempt(`directory ${path}`, checking));
  };
  for (const role of roles) {
    findings.push(
      await attempt(`a ${role} on this host`, () => {
        const own = loadFromFlags(role, flags).settings;
        return `its settings can be used, with ${Keyring.of(own) ? 'a' : 'no'} secret and ${Tls.of(own) ? '' : 'no '}TLS`;
      }),
    );
    if (role === 'master')
      await checkFolder(settings[settings['ha.enable'] ? 'ha.storage.dir' : 'master.storage.dir']);
    else for (const path of settings['worker.base.dirs']) await checkFolder(path, devices);
  }
  if (roles.length > 0)
    findings.push(
      await attempt('descriptors here', () =>
        judgeDescriptors(descriptorLimit(), settings['limit.connections']),
      ),
    );
  return findings;
}

/** `devices` is given for a worker's directory, and holds those of its earlier ones. */
async function checkDirectory(
  path: string,
  settings: Settings,
  devices?: Map<number, string>,
): Promise<Verdict> {
  const existing = await nearestExisting(path);
  const probe = join(existing, `.shoal-doctor-${randomUUID()}`);
  try {
    await writeFile(probe, Buffer.alloc(4096), { flag: 'wx', flush: true }).finally(() =>
      rm(probe, { force: true }),
    );
  } catch (cause) {
    throw new Error(`cannot write in ${existing}: ${messageOf(cause).split(',')[0]}`, { cause });
  }
  const { type } = await statfs(existing);
  const { totalBytes, freeBytes } = await readSpace(existing);
  const { dev } = await stat(existing);
  const free = `${describeBytes(freeBytes)} free`;
  if (devices && freeBytes <= reserveBytes(settings['disk.space.safe.watermark.size'], totalBytes))
    throw new Error(`${free} is within rss.disk.space.safe.watermark.size, so it takes no data`);
  const twin = devices?.get(dev);
  devices?.set(dev, twin ?? path);
  if (twin) return { warning: `it shares a file system with ${twin}: is its disk mounted?` };
  if (type === TMPFS) return { warning: 'it is in memory (tmpfs), so its data ends with the machine' };
  return existing === path ? `writable, ${free}` : `it can be made in ${existing}, ${free}`;
}

async function nearestExisting(path: string): Promise<string> {
  try {
    if ((await stat(path)).isDirectory()) return path;
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return nearestExisting(dirname(path));
    throw error;
  }
  throw new Error(`${path} is not a directory`);
}
