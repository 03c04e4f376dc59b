import { ProcessCluster } from '#daemon/local/process-cluster';
import { onShoal, restarts } from '../../test/flink/support/config.ts';
import type { Driver } from '../../test/flink/support/driver.ts';
import { Exchange, type Plan, total } from '../../test/flink/support/exchange.ts';
import { Processes } from '../../test/flink/support/processes.ts';
import { emptied } from '../../test/support/cluster-state.ts';

export type Variant = 'built-in' | 'one-copy';

export interface Timing {
  readonly seconds: number;
  readonly checksum: string;
}

/** A Flink cluster of two TaskManagers, with one of the shuffles. */
export class Contender {
  readonly variant: Variant;
  readonly #driver: Driver;
  readonly #flink: Processes;
  readonly #shoal: ProcessCluster | undefined;

  private constructor(variant: Variant, driver: Driver, flink: Processes, shoal?: ProcessCluster) {
    this.variant = variant;
    this.#driver = driver;
    this.#flink = flink;
    this.#shoal = shoal;
  }

  static async start(variant: Variant, driver: Driver): Promise<Contender> {
    const shoal = variant === 'built-in' ? undefined : await ProcessCluster.start({ workers: 2 });
    const config = {
      // Both TaskManagers then run maps.
      'taskmanager.load-balance.mode': 'SLOTS',
      ...(shoal && { ...onShoal(shoal), 'shoal.push.data.replicate': false }),
    };
    return new Contender(
      variant,
      driver,
      await Processes.start(driver, config, { atFullSpeed: true }),
      shoal,
    );
  }

  async run(plan: Partial<Plan>): Promise<Timing> {
    return this.#time(await new Exchange(this.#driver, this.#flink, plan).start());
  }

  /** Kills a TaskManager as the reducers start. The other has the slots to go on alone. */
  async runWithKill(plan: Partial<Plan>): Promise<Timing> {
    const job = new Exchange(this.#driver, this.#flink, plan);
    const go = job.hold('reduce');
    await job.start(restarts(20));
    await job.reached('reduce');
    // The older one stays, so that what is measured after the kill runs on compiled code.
    await this.#flink.taskManagers.at(-1)!.kill();
    go();
    const timing = await this.#time(job);
    this.#flink.startTaskManager();
    await this.#flink.ready();
    await this.run({ ...plan, records: plan.records! / 4 });
    return timing;
  }

  async stop(): Promise<void> {
    await Promise.all([this.#flink.stop(), this.#shoal?.stop()]);
  }

  async #time(job: Exchange): Promise<Timing> {
    const { checksum } = total(await job.result());
    if (this.#shoal) await emptied(this.#shoal);
    return { seconds: (await this.#flink.job(job.id)).duration / 1000, checksum };
  }
}
