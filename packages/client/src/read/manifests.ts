import { IntervalSet } from '#common/protocol/interval-set';
import type { Interval, ManifestReply } from '#common/protocol/messages';
import { abortable } from '#common/runtime/waiting';
import { CopyWalk, type Reading } from './copy-walk.ts';

/**
 * Gathers answers about some partitions of one range until they cover every pinned attempt's manifest once.
 * They hold for the partitions up to the `to` given back, which may be fewer than were asked for.
 */
export async function gatherManifests(
  reading: Reading,
  range: number,
  { from, to }: Interval,
  kind: { sizes?: true; byAttempt?: true } = {},
): Promise<{ to: number; answers: ManifestReply[] }> {
  const { pinned, signal, view } = reading;
  const timeoutMs = view.session.settings['fetch.chunk.timeout'];
  const walk = new CopyWalk(reading, range);
  const covered = new IntervalSet();
  const answers: ManifestReply[] = [];
  for await (const source of walk.sources()) {
    const { key, endpoint, connection } = source;
    const query = {
      key,
      attempts: pinned.nameFor(endpoint),
      partitions: { from, to },
      ...kind,
      skip: [...covered.intervals],
    };
    try {
      const { message } = await abortable(connection.request('manifests', query, timeoutMs), signal);
      if (message.covered.length === 0) continue;
      walk.advanced(source);
      covered.addAll(message.covered);
      answers.push(message);
      to = Math.min(to, message.to);
    } catch (error) {
      walk.failed(source, error);
    }
    if (covered.prefix >= pinned.maps.length) break;
  }
  return { to, answers };
}
