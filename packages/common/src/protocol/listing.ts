import protobuf from 'protobufjs';
import { formatAddress } from '../address.ts';
import { ShoalError } from '../errors.ts';
import { type ListRequest, type Message, type MessageName, typeOf } from './messages.ts';

export type Paging = Pick<ListRequest, 'offset' | 'limit' | 'sort' | 'descending' | 'search'>;

const collator = new Intl.Collator('en', { numeric: true });

type Matchers = { readonly [Name in MessageName]?: (item: Message<Name>, wanted: string) => boolean };

/** People look for these items by more, or by less, than the text in their fields. */
const MATCHERS: Matchers = {
  WorkerStatus: (worker, wanted) =>
    mentions({ ...worker, absenceCosts: null }, wanted) ||
    (wanted.includes(':') &&
      [worker.pushPort, worker.fetchPort, worker.httpPort].some((port) =>
        mentions(formatAddress({ host: worker.host, port }), wanted),
      )),
  ShuffleStatus: (shuffle, wanted) => mentions({ ...shuffle, risk: shuffle.risk?.state }, wanted),
  LocationStatus(location, wanted) {
    const digits = /^(?:partition\s*)?(\d{1,7})$/.exec(wanted.replaceAll(',', ''))?.[1];
    if (digits === undefined) return mentions(location, wanted);
    return location.partitions!.from <= Number(digits) && Number(digits) < location.partitions!.to;
  },
  SettingStatus: ({ key, value, source }, wanted) => mentions([key, value, source], wanted),
};

/** What a list of these messages can be sorted by: their single values, and those of the messages in them. */
export function sortFields(name: MessageName): string[] {
  return typeOf(name).fieldsArray.flatMap((field) => {
    const inner = field.resolve().resolvedType;
    if (field.repeated) return [];
    if (!(inner instanceof protobuf.Type)) return field.name;
    return sortFields(inner.name as MessageName).map((path) => `${field.name}.${path}`);
  });
}

/** The part of a list that was asked for, and how many items match. Equal items keep their order. */
export function pageOf<Name extends MessageName>(
  name: Name,
  all: readonly Message<Name>[],
  { offset, limit, sort, descending, search }: Paging,
): [page: Message<Name>[], total: number] {
  const wanted = search.trim().toLowerCase();
  const matches: NonNullable<Matchers[Name]> = MATCHERS[name] ?? mentions;
  let items = all.filter((item) => wanted === '' || matches(item, wanted));
  if (sort) {
    const fields = sortFields(name);
    if (!fields.includes(sort))
      throw new ShoalError(
        'INVALID_ARGUMENT',
        `cannot sort by ${JSON.stringify(sort)}: use ${fields.join(', ')}`,
      );
    items = items
      .map((item) => ({ item, key: valueAt(item, sort) }))
      .sort((a, b) => (descending ? compare(b.key, a.key) : compare(a.key, b.key)))
      .map(({ item }) => item);
  } else if (descending) items.reverse();
  return [items.slice(offset, limit > 0 ? offset + limit : undefined), items.length];
}

/** Gives the value of one of the `sortFields`. */
export function valueAt(item: unknown, path: string): unknown {
  return path.split('.').reduce(fieldOf, item);
}

function fieldOf(message: unknown, field: string): unknown {
  return (message as Record<string, unknown> | null | undefined)?.[field];
}

/** An absent value is below every other. */
function compare(a: unknown, b: unknown): number {
  if (typeof a === 'string' && typeof b === 'string') return collator.compare(a, b);
  return Number(a ?? -1) - Number(b ?? -1);
}

function mentions(value: unknown, wanted: string): boolean {
  if (typeof value === 'string') return value.toLowerCase().includes(wanted);
  return (
    typeof value === 'object' && value !== null && Object.values(value).some((one) => mentions(one, wanted))
  );
}
