import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import { temporaryFolder } from './temporary-folder.ts';

export interface Answer {
  readonly status: number;
  readonly headers: Headers;
  readonly body: Record<string, unknown> & { message: string; token: string };
}

/** `route` is a method and a path under /api/v1. `as` is a token, or headers. */
export async function api(
  daemon: DaemonProcess,
  route: string,
  as: string | Record<string, string> = {},
  body?: object,
): Promise<Answer> {
  const [method, path] = route.split(' ');
  const response = await fetch(`${daemon.httpUrl}/api/v1${path}`, {
    method,
    headers: {
      'content-type': 'application/json',
      ...(typeof as === 'string' ? { authorization: `Bearer ${as}` } : as),
    },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(20_000),
  });
  return {
    status: response.status,
    headers: response.headers,
    body: (await response.json()) as Answer['body'],
  };
}

/** Gives a status and a message, which say most of what a refusal is. */
export async function outcome(answer: Promise<Answer>): Promise<string> {
  const { status, body } = await answer;
  return status === 200 ? 'ok' : `${status} ${body.message}`;
}

export function fileWith(text: string): string {
  const file = join(temporaryFolder(), 'file');
  writeFileSync(file, text);
  return file;
}

export function auditIn(file: string): Record<string, unknown>[] {
  const lines = readFileSync(file, 'utf8').split('\n').filter(Boolean);
  return lines.map((line) => JSON.parse(line) as Record<string, unknown>);
}

/** Operators are admins, and analysts share a tenant. */
export function rolesFor(...sources: string[]): Record<string, string> {
  return {
    'auth.admins': sources.map((source) => `${source}:group:operators`).join(),
    'auth.tenants': sources.map((source) => `${source}:group:analysts=analytics`).join(),
  };
}
