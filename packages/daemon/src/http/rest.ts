import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Daemon } from '#common/daemon';
import type { Settings } from '#common/settings/keys';
import { TOKEN_OPERATIONS } from '../sign-in/operations.ts';
import { bearerOf } from './bearer.ts';
import { ERROR_SCHEMA, referTo } from './openapi.ts';
import type { Operation } from './operation.ts';
import { OPERATIONS } from './operations.ts';

const DEFAULT_LIMIT = 100;
const MAX_LIMIT = 1000;

interface RestParts {
  readonly callsAs: NonNullable<Daemon['callsAs']>;
  readonly address: string;
  readonly settings: Settings;
}

type Query = { order?: string } & Record<string, unknown>;

/** Makes a route of each operation. */
export function addRest(app: FastifyInstance, { callsAs, address, settings }: RestParts): void {
  for (const [operationId, operation] of Object.entries({ ...OPERATIONS, ...TOKEN_OPERATIONS })) {
    const { route, summary, reply, body } = operation;
    const [method = '', path = ''] = route.split(' ');
    const answer = typeof reply === 'string' ? referTo(app, reply) : reply((name) => referTo(app, name));
    app.route<{ Params: { id?: string; key?: string }; Querystring: Query }>({
      method,
      url: `/api/v1${path}`,
      config: { callsLeader: true },
      schema: {
        operationId,
        summary,
        tags: [path.split('/')[1]!],
        ...(operation.sorts && { querystring: pagingSchema(operation) }),
        ...(body && { body }),
        response: { 200: { description: summary, ...answer }, default: ERROR_SCHEMA },
      },
      preValidation(request, _reply, done) {
        readNumbers(request.query);
        done();
      },
      handler(request: FastifyRequest<{ Params: { id?: string; key?: string }; Querystring: Query }>) {
        const { order, ...query } = request.query;
        return operation.run({
          master: callsAs(bearerOf(request)),
          id: request.params.id ?? request.params.key ?? '',
          list: { ...query, descending: order === 'desc' },
          body: request.body as never,
          own: { address, tls: settings['tls.enabled'] },
        });
      },
    });
  }
}

function pagingSchema({ sorts = [], filters }: Operation): object {
  return {
    type: 'object',
    additionalProperties: false,
    properties: {
      offset: { type: 'integer', minimum: 0, maximum: 2 ** 32 - 1, default: 0 },
      limit: { type: 'integer', minimum: 1, maximum: MAX_LIMIT, default: DEFAULT_LIMIT },
      sort: { type: 'string', enum: sorts },
      order: { type: 'string', enum: ['asc', 'desc'] },
      ...Object.fromEntries(
        Object.entries(filters ?? {}).map(([name, description]) => [name, { type: 'string', description }]),
      ),
    },
  };
}

/** Validation converts no types, so that it is strict with bodies. */
function readNumbers(query: Query): void {
  for (const name of ['offset', 'limit']) {
    const text = query[name];
    if (typeof text === 'string' && /^-?\d+$/.test(text)) query[name] = Number(text);
  }
}
