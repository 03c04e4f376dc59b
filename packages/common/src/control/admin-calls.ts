// What the REST API and the commands both do in more than one call.
import type { MasterClient } from './master-client.ts';
import type { MasterStatus } from '../protocol/messages.ts';
import { describeLevels } from '../settings/log-rules.ts';

type Master = Pick<MasterClient, 'call'>;

const LOG_KEY = 'rss.log.levels';

/** A single master lists none, so it is named by the `address` at which it was reached. */
export async function listMasters(
  master: Master,
  address: string,
): Promise<{ masters: MasterStatus[]; total: number }> {
  const { masters: group } = await master.call('GetOverview', {});
  const masters = group.length > 0 ? group : [{ node: 'single', address, role: 'leader' }];
  return { masters, total: masters.length };
}

/** The call itself succeeds with nothing to delete, which would hide a mistyped key from an operator. */
export async function removeApplication(master: Master, application: string): Promise<object> {
  await master.call('GetApplication', { application });
  return master.call('DeleteApplication', { application });
}

export async function removeShuffle(master: Master, shuffle: string): Promise<object> {
  await master.call('ListLocations', { shuffle, limit: 1 });
  return master.call('DeleteShuffle', { shuffle });
}

/** Gives the log levels. With `levels` it sets them first, and empty ones undo that. */
export async function logLevels(master: Master, levels?: string): Promise<ReturnType<typeof describeLevels>> {
  if (levels !== undefined)
    await master.call('SetSetting', { key: LOG_KEY, value: levels.trim() || undefined });
  const { settings } = await master.call('ListSettings', { search: LOG_KEY });
  return describeLevels(settings.find(({ key }) => key === LOG_KEY)?.value ?? '');
}
