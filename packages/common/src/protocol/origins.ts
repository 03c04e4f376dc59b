import { checkName } from './limits.ts';
import type { ApplicationOrigin, ShuffleOrigin } from './messages.ts';

/** Each text is bounded like a name, but may be empty. */
export function checkOrigin(origin: Partial<ApplicationOrigin> | Partial<ShuffleOrigin> | null): void {
  for (const [field, text] of Object.entries<string | undefined>(origin ?? {}))
    if (text) checkName(`origin.${field}`, text);
}
