import swagger from '@fastify/swagger';
import type { FastifyInstance } from 'fastify';
import { schemas } from '#common/protocol/generated/schemas';
import type { MessageName } from '#common/protocol/messages';
import { VERSION } from '#common/installation';

export const ERROR_SCHEMA = {
  description: 'The call failed',
  type: 'object',
  required: ['code', 'message'],
  properties: {
    code: { type: 'string', description: "One of the SDK's error codes" },
    message: { type: 'string' },
  },
};

export async function addOpenApi(app: FastifyInstance): Promise<void> {
  await app.register(swagger, {
    refResolver: { buildLocalReference: ({ $id }) => $id as string },
    openapi: {
      openapi: '3.1.0',
      info: {
        title: 'Shoal',
        version: VERSION,
        description: 'Any master answers for the leader. Sizes are in bytes.',
      },
      components: {
        securitySchemes: {
          token: {
            type: 'http',
            scheme: 'bearer',
            description: 'From "shoal token", a sign-in or an identity provider',
          },
        },
      },
      // An open cluster needs none.
      security: [{ token: [] }, {}],
    },
  });
  app.get('/api/v1/openapi.json', { config: { open: true }, schema: { hide: true } }, () => app.swagger());
}

/** Refers to a message's schema, which it adds to the document with those that it needs. */
export function referTo(app: FastifyInstance, name: MessageName): object {
  if (!app.getSchema(name)) {
    app.addSchema(schemas[name]);
    for (const [, inner] of JSON.stringify(schemas[name]).matchAll(/"\$ref":"(\w+)#"/g))
      referTo(app, inner as MessageName);
  }
  return { $ref: `${name}#` };
}
