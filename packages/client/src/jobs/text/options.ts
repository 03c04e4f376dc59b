import { checkConfig, checkOptions, checkType, refuse } from '#common/arguments';
import { ShoalError } from '#common/errors';
import { checkInteger } from '#common/protocol/limits';
import { checkedCodec } from '../../keyed/checked-codec.ts';
import type { JobOptions } from '../api.ts';

const MAX_PROCESSES = 256;
const MAX_RETRIES = 100;
/** A job's own cluster has one worker. */
const ABOUT_COPIES = /push\.data\.(replicate|minCopies)$/;
const STRINGS = ['output', 'master', 'token', 'name', 'id'] as const;
const BOOLEANS = ['header', 'overwrite'] as const;
const OTHERS = [
  'input',
  'map',
  'combine',
  'reduce',
  'key',
  'value',
  'processes',
  'retries',
  'config',
  'signal',
] as const;

/** Refuses a mistake before any input is read, and gives the names of the inputs. */
export function checkJobOptions<K, V>(options: JobOptions<K, V>): readonly string[] {
  checkOptions('runJob', options, [...OTHERS, ...STRINGS, ...BOOLEANS]);
  for (const name of STRINGS) checkType(name, options[name], 'string');
  for (const name of BOOLEANS) checkType(name, options[name], 'boolean');
  for (const name of ['map', 'reduce'] as const)
    if (typeof options[name] !== 'function') refuse(name, 'a function', options[name]);
  checkType('combine', options.combine, 'function');
  checkConfig(options.config);
  const { input, key, value, processes, retries, master } = options;
  if (key !== undefined) checkedCodec('key', key);
  if (value !== undefined) checkedCodec('value', value);
  if (processes !== undefined) checkInteger('processes', processes, 0, MAX_PROCESSES);
  if (retries !== undefined) checkInteger('retries', retries, 0, MAX_RETRIES);
  const needsMaster =
    (['id', 'token'] as const).find((name) => options[name] !== undefined) ??
    Object.keys(options.config ?? {}).find((name) => ABOUT_COPIES.test(name));
  if (needsMaster && master === undefined)
    throw new ShoalError(
      'INVALID_ARGUMENT',
      `${needsMaster} is of no use on a job's own cluster: give a master too`,
    );
  const names: unknown[] = Array.isArray(input) ? input : [input];
  if (names.length === 0) throw new ShoalError('INVALID_ARGUMENT', 'input must name at least one file');
  return names.map((name) =>
    typeof name === 'string' ? name : refuse('input', 'a path, or an array of paths', name),
  );
}
