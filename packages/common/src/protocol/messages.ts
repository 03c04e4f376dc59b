import protobuf from 'protobufjs';
import { messageOf, ShoalError } from '../errors.ts';
import { descriptor, type Messages } from './generated/descriptor.ts';

export type * from './generated/messages.ts';

export type MessageName = keyof Messages;
/** A message as it is built: any field may be left out. */
export type Init<Name extends MessageName> = Messages[Name]['init'];
/** A message as it is decoded: absent fields have their defaults. */
export type Message<Name extends MessageName> = Messages[Name]['value'];

export const CONVERSION = { longs: Number, enums: String, defaults: true };

const root = protobuf.Root.fromJSON(descriptor);
const types = new Map<MessageName, protobuf.Type>();

export function typeOf(name: MessageName): protobuf.Type {
  let type = types.get(name);
  if (!type) types.set(name, (type = root.lookupType(`shoal.v1.${name}`)));
  return type;
}

export function encode<Name extends MessageName>(name: Name, message: Init<Name>): Uint8Array {
  const type = typeOf(name);
  return type.encode(type.fromObject(message)).finish();
}

export function decode<Name extends MessageName>(name: Name, bytes: Uint8Array): Message<Name> {
  const type = typeOf(name);
  try {
    return type.toObject(type.decode(bytes), CONVERSION);
  } catch (cause) {
    throw new ShoalError('INVALID_ARGUMENT', `malformed ${name} message: ${messageOf(cause)}`, { cause });
  }
}

/** Protobuf has no required fields, so a peer can leave out any nested message. */
export function required<T>(field: T | null | undefined, name: string): T {
  if (field === null || field === undefined) throw new ShoalError('INVALID_ARGUMENT', `${name} is missing`);
  return field;
}

type OneOf<M> = {
  [K in keyof M]-?: undefined extends M[K] ? { kind: K; body: NonNullable<M[K]> } : never;
}[keyof M];

/** Gives the field that is set of a message's `oneof body`, for an exhaustive switch. A newer peer's has no kind. */
export function bodyOf<Name extends 'Command' | 'WorkerMessage'>(
  name: Name,
  message: Message<Name>,
): OneOf<Message<Name>> | { kind: undefined; body: undefined } {
  const fields = message as Record<string, unknown>;
  const kind = typeOf(name).oneofs.body!.oneof.find((field) => (fields[field] ?? null) !== null);
  return { kind, body: kind && fields[kind] } as OneOf<Message<Name>>;
}
