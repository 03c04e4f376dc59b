import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { FastifyInstance } from 'fastify';
import type { Daemon } from '#common/daemon';
import { INSTALLATION } from '#common/installation';
import { ignore } from '#common/runtime/waiting';
import type { Keyring } from '#common/security/keyring';
import type { Settings } from '#common/settings/keys';
import { openProviders } from '#master/security/sign-in/providers';
import { addSignIn } from '../sign-in/routes.ts';
import { addLiveStatistics } from './live.ts';
import { addOpenApi } from './openapi.ts';
import { addRest } from './rest.ts';

const FILES = [
  ['/', 'index.html', 'text/html'],
  ['/console.js', 'console.js', 'text/javascript'],
  ['/console.css', 'console.css', 'text/css'],
  ['/icon.svg', 'icon.svg', 'image/svg+xml'],
] as const;

const HEADERS = {
  'content-security-policy':
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-cache',
};

/** The page holds no data, so it needs no token. It asks for one when the API does. */
function addConsole(app: FastifyInstance): void {
  for (const [path, name, type] of FILES) {
    app.get(path, { config: { open: true } }, async (_request, reply) => {
      const content = await readFile(join(INSTALLATION, 'dist', 'console', name));
      return reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(content);
    });
  }
}

interface MasterRouteParts {
  readonly callsAs: NonNullable<Daemon['callsAs']>;
  readonly address: string;
  readonly settings: Settings;
  readonly keyring: Keyring | undefined;
  readonly signal: AbortSignal;
}

/** What only a master serves. The leader answers, decides what the caller may do, and keeps the audit log. */
export async function addMasterRoutes(app: FastifyInstance, parts: MasterRouteParts): Promise<void> {
  // A follower must hear of a missing file or library at its start, and not when it comes to lead.
  await openProviders(parts.settings, parts.keyring, ignore);
  addConsole(app);
  // Only the routes that follow it are described.
  await addOpenApi(app);
  await addLiveStatistics(app, parts);
  addRest(app, parts);
  addSignIn(app, parts);
}
