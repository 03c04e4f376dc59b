// A cluster keeps all that it has in the object store in one folder, which is named after its master's state.
import { crc32 } from '@node-rs/crc32';
import { parseId } from '../protocol/ids.ts';

/** An object's name stands in layouts where a store's id would, so any worker can find it with no word from the master. */
export interface ObjectName {
  /** Only this application may read it. */
  readonly application: string;
  /** This is the catalog's stamp when the upload was ordered. */
  readonly stamp: number;
}

export function nameObject({ application, stamp }: ObjectName): string {
  return `${application}.${stamp}`;
}

export function parseObjectName(name: string): ObjectName | undefined {
  const [, application = '', stamp] = /^([^.]+)\.([1-9]\d{0,15})$/.exec(name) ?? [];
  return parseId(application) && { application, stamp: Number(stamp) };
}

/** The shuffle's id and the name must be well-formed. */
export function objectKey(shuffle: string, name: string): string {
  return `${parseId(shuffle)!.state}/${shuffle}.${name}`;
}

export function parseObjectKey(key: string): (ObjectName & { shuffle: string; name: string }) | undefined {
  const [, shuffle = '', name = ''] = /^[^/]+\/([^.]+)\.(.+)$/.exec(key) ?? [];
  const parsed = parseId(shuffle) && parseObjectName(name);
  return parsed && objectKey(shuffle, name) === key ? { ...parsed, shuffle, name } : undefined;
}

/** A worker that finds the master's text in this object has the same store. Only then is an object that is absent lost. */
export function markerKey(state: string): string {
  return `${state}/cluster`;
}

/** All readers of an object go to one worker, and to one of its threads, so that they share what it has read ahead. */
export function serverOf(name: string, count: number, among: 'workers' | 'threads'): number {
  return (among === 'workers' ? crc32(name) >>> 8 : crc32(name) & 0xff) % count;
}
