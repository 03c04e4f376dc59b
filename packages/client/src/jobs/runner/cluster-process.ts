import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ShoalError } from '#common/errors';
import { INSTALLATION } from '#common/installation';
import { ignore } from '#common/runtime/waiting';
import { TaskProcess } from '../task-process.ts';
import type { StartCluster } from './cluster.ts';

const CLUSTER_MAIN = join(INSTALLATION, 'dist', 'packages', 'cli', 'src', 'run', 'job-cluster.js');

export type ClusterTasks = {
  /** Gives the master's address. */
  start(options: Omit<Parameters<StartCluster>[0], 'mode'>): Promise<string>;
  stop(input: undefined): Promise<void>;
};

/** Has a process of its own keep the daemons, so that the SDK loads none of their code. */
export const startClusterProcess: StartCluster = async ({ workers, config }) => {
  if (!existsSync(CLUSTER_MAIN))
    throw new ShoalError(
      'UNSUPPORTED',
      'shoal-client has no daemons: name a master, or install the whole shoal package',
    );
  const keeper = new TaskProcess<ClusterTasks>(CLUSTER_MAIN);
  const stop = async (): Promise<void> => {
    // If the keeper has died, the daemons and their folders have gone with it.
    await keeper.run('stop', undefined).catch(ignore);
    await keeper[Symbol.asyncDispose]();
  };
  return { address: await keeper.endIfFails(keeper.run('start', { workers, config })), stop };
};
