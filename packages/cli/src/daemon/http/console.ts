import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { FastifyInstance } from 'fastify';
import { INSTALLATION } from '../../installation.ts';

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
export function addConsole(app: FastifyInstance): void {
  for (const [path, name, type] of FILES) {
    app.get(path, { config: { open: true } }, async (_request, reply) => {
      const content = await readFile(join(INSTALLATION, 'dist', 'console', name));
      return reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(content);
    });
  }
}
