import { createRequire } from 'node:module';
import type * as ajv from 'ajv';
import type { FastifySchemaValidationError, FastifyServerOptions } from 'fastify';

type Compilers = NonNullable<FastifyServerOptions['schemaController']>['compilersFactory'];

let compiler: ajv.Ajv | undefined;

function validatorOf({ schema }: { schema: object }): (data: unknown) => true | { error: unknown } {
  let validate: ajv.ValidateFunction | undefined;
  return (data) => {
    compiler ??= new (createRequire(import.meta.url)('ajv') as typeof ajv).Ajv({ useDefaults: true });
    validate ??= compiler.compile(schema);
    return validate(data) || { error: validate.errors };
  };
}

/**
 * Fastify would compile every schema at the start, which a takeover or a restart waits for. Requests' are compiled at
 * their first use, and convert no types. Replies are already what their schemas say.
 */
export const COMPILERS = {
  buildValidator: () => validatorOf,
  buildSerializer: () => () => (reply: unknown) => JSON.stringify(reply),
} as unknown as Compilers;

/** The validator's words leave out which property it does not know, and which values it would take. */
export function describeInvalid([first]: FastifySchemaValidationError[], part: string): Error {
  const { instancePath = '', message = 'is wrong', params = {} } = first ?? {};
  const detail = [params.additionalProperty ?? params.allowedValues ?? []].flat().map(String).join(', ');
  return new Error(`${part}${instancePath} ${message}${detail && `: ${detail}`}`);
}
