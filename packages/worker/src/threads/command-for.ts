import { sum } from '#common/collections';
import { type Allowance, bodyOf, type Command, type CopyKey } from '#common/protocol/messages';

type OwnsStore = (store: string) => boolean;

/** Like each worker, each thread is offered all the room that is left. */
export function allowancesFor({ allowances }: Command, owns: OwnsStore): Allowance[] {
  return allowances.map((allowance) => ({
    ...allowance,
    ceilingBytes:
      allowance.ceilingBytes - sum(allowance.held, ({ store, bytes }) => (owns(store) ? 0 : bytes)),
  }));
}

/** Gives one thread's part of a command, or undefined if it is all about others' stores. */
export function commandFor(command: Command, owns: OwnsStore): Command | undefined {
  const isOwn = (key: CopyKey | null | undefined): boolean => owns(key?.store ?? '');
  const { kind, body } = bodyOf('Command', command);
  switch (kind) {
    case 'welcome':
    case 'open': {
      const copies = body.copies.filter(({ key }) => isOwn(key));
      return kind === 'welcome' || copies.length > 0
        ? { ...command, [kind]: { ...body, copies } }
        : undefined;
    }
    case 'seal':
    case 'drop':
    case 'measure':
      return body.keys.some(isOwn) ? { ...command, [kind]: { keys: body.keys.filter(isOwn) } } : undefined;
    case 'survey': {
      const copies = body.copies.filter(({ key }) => isOwn(key));
      return copies.length > 0 ? { ...command, survey: { ...body, copies } } : undefined;
    }
    case 'inventory':
    case 'carry':
      return isOwn(body.key) ? command : undefined;
    case 'offload':
      return isOwn(body.keys[0]) ? command : undefined;
    case 'pull':
      return isOwn(body.copy?.key) ? command : undefined;
    case 'listSettings':
      return isOwn(undefined) ? command : undefined;
    default:
      return command;
  }
}
