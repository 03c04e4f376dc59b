import type { FastifyInstance } from 'fastify';
import type { Daemon } from '#common/daemon';
import type { Settings } from '#common/settings/index';
import { addConsole } from './console.ts';
import { addLiveStatistics } from './live.ts';
import { addOpenApi } from './openapi.ts';
import { addRest } from './rest.ts';

interface MasterRouteParts {
  readonly callsAs: NonNullable<Daemon['callsAs']>;
  readonly address: string;
  readonly settings: Settings;
  readonly signal: AbortSignal;
}

/** What only a master serves. The leader answers, decides what the caller may do, and keeps the audit log. */
export async function addMasterRoutes(app: FastifyInstance, parts: MasterRouteParts): Promise<void> {
  addConsole(app);
  // Only the routes that follow it are described.
  await addOpenApi(app);
  await addLiveStatistics(app, parts);
  addRest(app, parts);
}
