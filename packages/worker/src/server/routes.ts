import pLimit, { type LimitFunction } from 'p-limit';
import { getOrAdd } from '#common/collections';
import { FrameType, type RequestMessage, type RequestName, REQUESTS } from '#common/data/frame';
import { ShoalError } from '#common/errors';
import { checkBulk } from '#common/protocol/bulk';
import { type CopyKey, decode, type Message, required } from '#common/protocol/messages';
import { parseObjectName } from '#common/remote/object-names';
import type { Cursors } from '../fetch/cursors.ts';
import type { Fetches } from '../fetch/fetches.ts';
import type { Pushes } from '../push/pushes.ts';
import type { Storage } from '../storage/index.ts';
import type { Accounts } from '../tenants/accounts.ts';
import type { Pacer } from '../tenants/pacer.ts';
import type { Guard } from './guard.ts';
import type { Call, Handler } from './served-connection.ts';

/** One connection may have this many reads of one medium. Each holds a plan or an answer in memory until it is sent. */
const READS_AT_ONCE = 16;
const ATTEMPTS_FIELD: Partial<Record<RequestName, number>> = { manifests: 2, fetch: 3 };

export interface RouteParts {
  readonly storage: Storage;
  readonly accounts: Accounts;
  readonly pacer: Pacer;
  readonly pushes: Pushes;
  readonly fetches: Fetches;
}

/** One connection's handlers, by frame type. Every port takes every kind. */
export function routes(
  { storage, accounts, pacer, pushes, fetches }: RouteParts,
  guard: Guard,
  cursors: Cursors,
): Map<number, Handler> {
  const turns = new Map<string, LimitFunction>();
  const reading = async (key: CopyKey | null, read: () => Promise<void>): Promise<void> => {
    const { shuffle, store } = required(key, 'key');
    const object = parseObjectName(store);
    if (object) guard.checkApplication(object.application, shuffle);
    else guard.checkOwner(shuffle, 'read');
    const place = storage.placeOf(key);
    pacer.reading(accounts.of(shuffle)?.tenant ?? '');
    await getOrAdd(turns, place, () => pLimit(READS_AT_ONCE))(read);
  };
  const receive =
    (forwarded: boolean): Handler =>
    (call) => {
      const push = decode('Push', call.head.message);
      guard.checkOwner(push.shuffle, 'write');
      return pushes.begin(push, call, forwarded);
    };
  return new Map([
    [FrameType.push, receive(false)],
    [FrameType.replicate, receive(true)],
    simple('authenticate', (request, call) => call.reply('authenticate', guard.authenticate(request))),
    simple('ping', (_, call) => call.reply('ping', {})),
    simple('discard', (request, call) => {
      guard.checkOwner(request.shuffle, 'write');
      pushes.discard(request);
      return call.reply('discard', {});
    }),
    simple('manifests', (request, call) =>
      reading(request.key, async () => call.reply('manifests', await fetches.manifests(request))),
    ),
    simple('fetch', (request, call) =>
      reading(request.key, () => cursors.open(request.cursor, () => fetches.fetch(request), call)),
    ),
    simple('export', (request, call) => cursors.open(request.cursor, () => fetches.export(request), call)),
    simple('next', ({ cursor }, call) => cursors.next(cursor, call)),
    simple('closeCursor', ({ cursor }, call) => {
      cursors.close(cursor);
      return call.reply('closeCursor', {});
    }),
  ]);
}

/** A handler for a request with no payload. */
function simple<Name extends RequestName>(
  name: Name,
  answer: (request: Message<RequestMessage<Name>>, call: Call) => Promise<void>,
): [number, Handler] {
  const handler: Handler = (call) => {
    const { message, payloadBytes } = call.head;
    if (payloadBytes > 0) throw new ShoalError('INVALID_ARGUMENT', `a ${name} frame takes no payload`);
    const field = ATTEMPTS_FIELD[name];
    if (field) checkBulk(message, field);
    answer(decode<RequestMessage<Name>>(REQUESTS[name][0], message), call).catch(call.fail.bind(call));
    return { parts: [], arrived: () => undefined };
  };
  return [FrameType[name], handler];
}
