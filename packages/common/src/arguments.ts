// Checks of what callers pass. JavaScript callers have no compiler to catch a typo or a wrong type.
import { closest, distance } from 'fastest-levenshtein';
import { ShoalError } from './errors.ts';

/** The kind of a value. It leaves out the text of a string, which may be a token. */
export function kindOf(value: unknown): string {
  if (value === null || ['undefined', 'number', 'boolean'].includes(typeof value)) return String(value);
  if (typeof value !== 'object') return `a ${typeof value}`;
  const name = (Object.getPrototypeOf(value) as object | null)?.constructor?.name;
  if (name === 'Array') return 'an array';
  return name && name !== 'Object' ? `an instance of ${name}` : 'an object';
}

export function refuse(name: string, expected: string, value: unknown): never {
  throw new ShoalError('INVALID_ARGUMENT', `${name} must be ${expected}, not ${kindOf(value)}`);
}

/** Checks an option that may be left out. */
export function checkType(name: string, value: unknown, type: 'string' | 'boolean' | 'function'): void {
  if (value !== undefined && typeof value !== type) refuse(name, `a ${type}`, value);
}

/** An array, a `Map`, a promise or a signal is an object too, but its fields are not what was meant. */
function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** Refuses anything but an object with no other fields than these. */
export function checkFields<T>(what: string, value: T, names: readonly (keyof T & string)[]): void {
  if (!isRecord(value)) refuse(what, 'an object', value);
  for (const name of Object.keys(value)) {
    if ((names as readonly string[]).includes(name)) continue;
    const nearest = closest(name, names);
    const isNear = distance(name.toLowerCase(), nearest.toLowerCase()) <= nearest.length / 2;
    const hint = isNear ? `did you mean "${nearest}"?` : `the choices are ${names.join(', ')}`;
    throw new ShoalError('INVALID_ARGUMENT', `${JSON.stringify(name)} is unknown in ${what}: ${hint}`);
  }
}

/** Checks the names of a call's options, and its signal. */
export function checkOptions<T extends object>(
  call: string,
  options: T,
  names: readonly (keyof T & string)[],
): void {
  checkFields(`the options of ${call}()`, options, names);
  const { signal } = options as { signal?: Partial<AbortSignal> | null };
  // Like Node, this takes the signals of another realm or a polyfill.
  if (signal !== undefined && (typeof signal?.aborted !== 'boolean' || !signal.addEventListener))
    refuse('signal', "an AbortSignal, such as a controller's .signal", signal);
}

/** Checks the options of a call that takes only a signal, and gives that. */
export function signalIn(
  call: string,
  options: { signal?: AbortSignal | undefined } | undefined,
): AbortSignal | undefined {
  if (options !== undefined) checkOptions(call, options, ['signal']);
  return options?.signal;
}

/** The settings' own loader checks the keys and what the values say. */
export function checkConfig(config: unknown): void {
  if (config === undefined) return;
  if (!isRecord(config)) refuse('config', 'an object of settings', config);
  for (const [key, value] of Object.entries(config)) {
    if (!['string', 'number', 'boolean'].includes(typeof value))
      refuse(`${JSON.stringify(key)} in config`, 'a string, a number or a boolean', value);
  }
}

/** It goes by methods, so that a caller's own wrapper will do. */
export function checkMethods(
  name: string,
  expected: string,
  value: unknown,
  methods: readonly PropertyKey[],
): void {
  const has = (method: PropertyKey): boolean => typeof Reflect.get(Object(value), method) === 'function';
  if (!methods.every(has)) refuse(name, expected, value);
}

export function checkShuffle(name: string, shuffle: unknown): void {
  checkMethods(name, 'a Shuffle, from createShuffle() or openShuffle()', shuffle, [
    'writer',
    'read',
    'sizes',
  ]);
}
