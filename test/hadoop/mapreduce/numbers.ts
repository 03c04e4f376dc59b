import { join } from 'node:path';
import { expectEachOnce } from '../support/fixture.ts';
import { jobsJar } from '../support/libraries.ts';
import { MapReduceJob, parts } from '../support/mapreduce-job.ts';
import { Script } from '../support/script.ts';
import type { Conf } from '../support/site.ts';
import type { Yarn } from '../support/yarn.ts';

const PER_MAP = 20_000;

export const AFTER_ALL_MAPS: Conf = { 'mapreduce.job.reduce.slowstart.completedmaps': 1 };
export const PROMPT_HISTORY: Conf = { 'yarn.app.mapreduce.am.history.max-unflushed-events': 1 };

/** A run of `io.shoal.it.Numbers`, in which each map writes about 4 MB, and pushes several times. */
export class Numbers extends Script {
  readonly #yarn: Yarn;
  #maps = 0;

  constructor(yarn: Yarn) {
    super(yarn.folder);
    this.#yarn = yarn;
  }

  async start(conf: Conf, { maps = 2, reducers = 1 } = {}): Promise<MapReduceJob> {
    this.#maps = maps;
    const shape = {
      'mapreduce.job.maps': maps,
      'mapreduce.job.reduces': reducers,
      'mapreduce.task.io.sort.mb': 2,
      'numbers.per.map': PER_MAP,
      'script.folder': this.folder,
    };
    const jar = await jobsJar('mapreduce', [this.#yarn.jars]);
    return new MapReduceJob(this.#yarn, jar, 'io.shoal.it.Numbers', { ...shape, ...conf }, [
      join(this.folder, 'out'),
    ]);
  }

  /** The job must succeed, with every number once. */
  async check(job: MapReduceJob): Promise<void> {
    await job.succeeded();
    expectEachOnce(parts(join(this.folder, 'out')), this.#maps * PER_MAP);
  }
}
