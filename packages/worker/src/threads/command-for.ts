import { sum } from '#common/collections';
import type { Allowance, Command, CopyKey } from '#common/protocol/messages';

type Owns = (store: string) => boolean;

/** Like each worker, each thread is offered all the room that is left. */
export function allowancesFor({ allowances }: Command, owns: Owns): Allowance[] {
  return allowances.map((allowance) => ({
    ...allowance,
    ceilingBytes:
      allowance.ceilingBytes - sum(allowance.held, ({ store, bytes }) => (owns(store) ? 0 : bytes)),
  }));
}

/** One thread's part of a command, or undefined if it is all about others' stores. */
export function commandFor(command: Command, owns: Owns): Command | undefined {
  const { welcome, open, audit, pull, carry, listSettings } = command;
  const isOwn = (key: CopyKey | null | undefined): boolean => owns(key?.store ?? '');
  if (welcome)
    return { ...command, welcome: { ...welcome, copies: welcome.copies.filter(({ key }) => isOwn(key)) } };
  if (open) {
    const copies = open.copies.filter(({ key }) => isOwn(key));
    return copies.length > 0 ? { ...command, open: { copies } } : undefined;
  }
  for (const body of ['seal', 'drop', 'measure'] as const) {
    const keys = command[body]?.keys.filter(isOwn);
    if (keys) return keys.length > 0 ? { ...command, [body]: { keys } } : undefined;
  }
  const about = audit ?? carry ?? pull?.copy;
  return (about ?? listSettings) && !isOwn(about?.key) ? undefined : command;
}
