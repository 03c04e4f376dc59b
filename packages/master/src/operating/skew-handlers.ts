import { ShoalError } from '#common/errors';
import { MAX_FEEDS } from '#common/protocol/heavy-keys';
import { pageOf, type Paging } from '#common/protocol/listing';
import type { HotPartition } from '#common/protocol/messages';
import type { Handlers } from '../handlers.ts';
import type { Catalog } from '../state/catalog.ts';
import type { MeasureParts } from './ask-copies.ts';
import { bySize, type Measured, measurePartitions, MEASURES, sizeOf } from './partition-sizes.ts';
import { hotPartitions, spreadsOf } from './skew.ts';
import { feedsOf, heaviestKeys } from './surveys.ts';

const MAX_PARTITIONS_LISTED = 10_000;
/** The maps that feed each are read from its manifests. */
const MAX_HOT_LISTED = 100;

type SkewMethod = 'ListPartitions' | 'ListHotPartitions' | 'ListHeavyKeys';

/** The calls that list a shuffle's partitions and keys. */
export function skewHandlers(
  parts: MeasureParts & { readonly catalog: Catalog },
): Pick<Handlers, SkewMethod> {
  const { catalog } = parts;
  return {
    async ListPartitions(request) {
      const measured = await measurePartitions(parts, catalog.shuffle(request.shuffle));
      const { silentLocations, uncountedLocations } = measured;
      const [page, total] = pageOfPartitions(measured, request);
      return {
        partitions: page.map((one) => sizeOf(measured, one)),
        total,
        silentLocations,
        uncountedLocations,
      };
    },
    async ListHotPartitions(request) {
      const shuffle = catalog.shuffle(request.shuffle);
      const wanted = searchedPartition(request);
      const all = hottestFirst(await measurePartitions(parts, shuffle));
      const [page, total] = pageOf(
        'HotPartition',
        all.filter(({ partition }) => partition === (wanted ?? partition)),
        { ...request, search: '', limit: Math.min(request.limit || Infinity, MAX_HOT_LISTED) },
      );
      const feeds = await feedsOf(
        parts,
        shuffle,
        page.map(({ partition }) => partition),
      );
      for (const hot of page) {
        const by = hot.measure === 'records' ? 'records' : 'rawBytes';
        hot.maps = (feeds.get(hot.partition) ?? [])
          .sort((a, b) => b[by] - a[by] || a.map - b.map)
          .slice(0, MAX_FEEDS)
          .map((feed) => ({ ...feed, share: feed[by] / Math.max(1, feed[by], hot[by]) }));
      }
      return { hotspots: page, total };
    },
    async ListHeavyKeys(request) {
      const [keys, total] = pageOf(
        'HeavyKey',
        await heaviestKeys(parts, catalog.shuffle(request.shuffle)),
        request,
      );
      return { keys, total };
    },
  };
}

function hottestFirst(measured: Measured): HotPartition[] {
  const spreads = spreadsOf(measured);
  return hotPartitions(measured, spreads)
    .map((partition) => {
      const [worst] = spreads
        .filter(({ measure, hotFrom }) => measured[measure][partition]! >= hotFrom)
        .map(({ measure, typical }) => ({ measure, ratio: measured[measure][partition]! / typical }))
        .sort((a, b) => b.ratio - a.ratio);
      return { ...sizeOf(measured, partition), ...worst!, maps: [] };
    })
    .sort((a, b) => b.ratio - a.ratio);
}

function pageOfPartitions(measured: Measured, paging: Paging): [page: number[], total: number] {
  const { offset, sort, descending } = paging;
  const measure = MEASURES.find((one) => one === sort);
  if (!measure && !['', 'partition'].includes(sort))
    throw new ShoalError(
      'INVALID_ARGUMENT',
      `cannot sort by ${JSON.stringify(sort)}: use partition, ${MEASURES.join(', ')}`,
    );
  const limit = Math.min(paging.limit || Infinity, MAX_PARTITIONS_LISTED);
  const [wanted, total] = [searchedPartition(paging), measured.bytes.length];
  if (wanted !== undefined) return wanted < total ? [[wanted].slice(offset), 1] : [[], 0];
  if (measure) return [bySize(measured[measure], offset, limit, descending), total];
  const length = Math.max(0, Math.min(limit, total - offset));
  return [Array.from({ length }, (_, at) => (descending ? total - 1 - offset - at : offset + at)), total];
}

function searchedPartition({ search }: Paging): number | undefined {
  const digits = search.trim().replaceAll(',', '');
  if (/^\d*$/.test(digits)) return digits ? Number(digits) : undefined;
  throw new ShoalError(
    'INVALID_ARGUMENT',
    `partitions are searched by number, not by ${JSON.stringify(search)}`,
  );
}
