// JSON that reads back as it was written. JSON.stringify alone drops or replaces whatever it has no form for.
import { ShoalError } from '#common/errors';
import { kindOf } from '#common/arguments';

type Fields = Record<string, unknown>;

/** Something that JSON would change. Its path grows as the walk unwinds, so that good values pay nothing for it. */
interface NonJsonPart {
  readonly what: string;
  path: string;
}

/** The check of a value sets this, because JSON can say -0 but JSON.stringify does not. */
let hasNegativeZero = false;

export function toJson(value: unknown): string {
  return convert(value, stringify);
}

/** Gives equal keys one form: fields in order, and 0 for -0, as in a `Map`. */
export function canonicalKey(key: unknown): unknown {
  return convert(key, inOrder);
}

/** Refuses what JSON cannot hold, and otherwise gives what `change` makes of it. */
function convert<T>(value: unknown, change: (value: unknown) => T): T {
  try {
    hasNegativeZero = false;
    const nonJson = findNonJson(value);
    if (!nonJson) return change(value);
    throw cannotTake(nonJson.path ? `${nonJson.what} at ${nonJson.path}` : nonJson.what);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw cannotTake(`a value that contains itself, or is too deep or too long (${error.message})`);
  }
}

function cannotTake(what: string): ShoalError {
  return new ShoalError('INVALID_ARGUMENT', `the json codec cannot take ${what}`);
}

function findNonJson(value: unknown): NonJsonPart | undefined {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return undefined;
  if (typeof value === 'number' && Number.isFinite(value)) {
    if (Object.is(value, -0)) hasNegativeZero = true;
    return undefined;
  }
  if (typeof value !== 'object' || !isPlain(value)) {
    const kind = kindOf(value);
    return { what: kind === 'an object' ? 'an object that inherits from another' : kind, path: '' };
  }
  if (typeof (value as Fields).toJSON === 'function') return { what: 'an object with toJSON()', path: '' };
  return Array.isArray(value) ? findInArray(value) : findInObject(value as Fields);
}

/** The names admit the arrays and objects of another realm, as under Jest. */
function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (Array.isArray(value)) return prototype === Array.prototype || Array.isArray(prototype);
  if (prototype === Object.prototype || prototype === null) return true;
  return (
    Object.getPrototypeOf(prototype) === null && kindOf(value) === 'an object' && 'constructor' in prototype
  );
}

function findInArray(items: readonly unknown[]): NonJsonPart | undefined {
  for (let index = 0; index < items.length; index++) {
    const nonJson = findNonJson(items[index]);
    if (nonJson) return { what: index in items ? nonJson.what : 'a hole', path: `[${index}]${nonJson.path}` };
  }
  if (Object.values(items).length === items.length) return undefined;
  return { what: `an array with the field ${JSON.stringify(Object.keys(items).at(-1))}`, path: '' };
}

function findInObject(fields: Fields): NonJsonPart | undefined {
  for (const name of Object.keys(fields)) {
    const nonJson = findNonJson(fields[name]);
    if (nonJson) return { what: nonJson.what, path: `.${name}${nonJson.path}` };
  }
  for (const symbol of Object.getOwnPropertySymbols(fields)) {
    if (Object.prototype.propertyIsEnumerable.call(fields, symbol))
      return { what: `a field named by ${String(symbol)}`, path: '' };
  }
  return undefined;
}

function stringify(value: unknown): string {
  return hasNegativeZero ? stringifyExactly(value) : JSON.stringify(value);
}

function stringifyExactly(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(stringifyExactly).join()}]`;
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : JSON.stringify(value);
  const fields = Object.entries(value).map(
    ([name, one]) => `${JSON.stringify(name)}:${stringifyExactly(one)}`,
  );
  return `{${fields.join()}}`;
}

function inOrder(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inOrder);
  if (typeof value !== 'object' || value === null) return value === 0 ? 0 : value;
  const ordered: Fields = {};
  for (const name of Object.keys(value).sort()) {
    const field = inOrder((value as Fields)[name]);
    // Assigning this name would set the prototype.
    if (name === '__proto__') Object.defineProperty(ordered, name, { value: field, enumerable: true });
    else ordered[name] = field;
  }
  return ordered;
}
