import type { ControlChannel } from '../control/channel.ts';
import type { Network } from './network.ts';

/** The end of an inline cluster's host name. It is reserved, so the name leads nowhere else. */
export const INLINE_DOMAIN = '.inline.invalid';

/** The clusters that run in this thread, by host name. */
export const inlineClusters = new Map<string, { readonly network: Network; channel(): ControlChannel }>();
