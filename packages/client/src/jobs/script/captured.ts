import { createHash } from 'node:crypto';
import { Session } from 'node:inspector';
import { inspect } from 'node:util';

const SLOT = 'shoal.captured';
/** A name that follows one dot is a property, and one that follows three is spread. */
const NAME = /(?<![\p{ID_Continue}$]|(?<!\.\.)\.)[\p{ID_Start}$_][\p{ID_Continue}$]*/gu;
const DATA_CLASSES: unknown[] = [undefined, Object, Array, Map, Set, Date, RegExp, Buffer, Uint8Array];

/** A digest of each variable, by its name. */
export type Captured = ReadonlyMap<string, string>;

interface Closure {
  readonly scriptId: unknown;
  /** The innermost comes first. */
  readonly scopes: readonly Record<string, unknown>[];
}

/**
 * The data that functions use from the scopes around them, also through other functions of their file. Instances of
 * other classes are left out: a client or a logger rightly differs from one process to the next.
 */
export function capturedBy(functions: readonly unknown[]): Captured {
  const captured = new Map<string, string>();
  const session = new Session();
  session.connect();
  try {
    const found = new Set(functions.filter((one) => typeof one === 'function'));
    for (const user of found) {
      const { scriptId, scopes } = closureOf(session, user);
      for (const name of new Set(String(user).match(NAME))) {
        const scope = scopes.find((one) => Object.hasOwn(one, name));
        if (!scope) continue;
        const value = scope[name];
        if (typeof value === 'function') {
          if (closureOf(session, value).scriptId === scriptId) found.add(value);
        } else if (typeof value !== 'object' || value === null || isData(value))
          captured.set(name, digestOf(value));
      }
    }
  } finally {
    session.disconnect();
  }
  return captured;
}

/** A variable that is data on one side only, such as a client that is opened at its first use, does not count. */
export function differences(before: Captured, after: Captured): string[] {
  return [...before].filter(([name, digest]) => (after.get(name) ?? digest) !== digest).map(([name]) => name);
}

function isData(value: object): boolean {
  return DATA_CLASSES.includes((Object.getPrototypeOf(value) as object | null)?.constructor);
}

/** It sees the size of a long list, and its first items. */
function digestOf(value: unknown): string {
  const text = inspect(value, {
    depth: 2,
    maxArrayLength: 1000,
    customInspect: false,
    breakLength: Infinity,
  });
  return createHash('sha256').update(text).digest('base64');
}

/** Only the inspector shows a function's scopes. Within one thread it opens no port, and answers at once. */
function closureOf(session: Session, target: unknown): Closure {
  const slot = { target, scopes: [] as ArrayLike<{ description: string; object: Record<string, unknown> }> };
  const expression = `globalThis[Symbol.for('${SLOT}')]`;
  let scriptId: unknown;
  Reflect.set(globalThis, Symbol.for(SLOT), slot);
  session.post('Runtime.evaluate', { expression: `${expression}.target` }, (_, { result }) => {
    session.post('Runtime.getProperties', { objectId: result.objectId!, ownProperties: true }, (_, reply) => {
      for (const { name, value } of reply.internalProperties ?? []) {
        if (name === '[[FunctionLocation]]') ({ scriptId } = value?.value as { scriptId: unknown });
        if (name !== '[[Scopes]]') continue;
        const functionDeclaration = `function () { ${expression}.scopes = this; }`;
        session.post('Runtime.callFunctionOn', { objectId: value?.objectId, functionDeclaration });
      }
    });
  });
  Reflect.deleteProperty(globalThis, Symbol.for(SLOT));
  const scopes = Array.from(slot.scopes).filter(({ description }) => description !== 'Global');
  return { scriptId, scopes: scopes.map(({ object }) => object) };
}
