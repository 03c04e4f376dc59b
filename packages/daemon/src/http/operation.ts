import type { MasterClient } from '#common/control/master-client';
import { sortFields } from '#common/protocol/listing';
import type { ListRequestInit, MessageName } from '#common/protocol/messages';

interface Input {
  readonly master: Pick<MasterClient, 'call'>;
  /** The one parameter in the path. */
  readonly id: string;
  readonly list: ListRequestInit;
  readonly body: never;
  readonly own: { readonly address: string; readonly tls: boolean };
}

export interface Operation {
  /** A method, and a path under /api/v1. */
  readonly route: string;
  readonly summary: string;
  readonly reply: MessageName | ((referTo: (name: MessageName) => object) => object);
  /** Only a paged list has sort keys. */
  readonly sorts?: readonly string[];
  /** Further query parameters, with what each means. */
  readonly filters?: Readonly<Record<string, string>>;
  readonly body?: object;
  readonly run: (input: Input) => Promise<object>;
}

export const TEXT = { type: 'string' };
const SEARCH = { search: 'Only items with this in some text field, in any letter case' };

export function object(properties: object, required = Object.keys(properties)): object {
  return { type: 'object', additionalProperties: false, required, properties };
}

export function listOf(item: MessageName, filters = {}): Pick<Operation, 'sorts' | 'filters'> {
  return { sorts: sortFields(item), filters: { ...SEARCH, ...filters } };
}
