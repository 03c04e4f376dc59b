import { afterAll, beforeAll, describe, expect, onTestFailed, onTestFinished } from 'vitest';
import type { Config, DaemonProcess } from '#daemon/local/daemon-process';
import type { ApplicationStatus, ShuffleStatus } from '#common/protocol/messages';
import { Driver } from './driver.ts';
import { type Exchange, producersOf, type Sum, total } from './exchange.ts';
import { VERSIONS } from './installation.ts';
import { Processes, type ProcessOptions } from './processes.ts';

/** Declares tests for each version, which share a driver. */
export function onEachFlink(declare: (driver: () => Driver, version: string) => void): void {
  describe.each(VERSIONS)('Flink %s', (version) => {
    let driver: Driver;
    beforeAll(async () => void (driver = await Driver.start(version)));
    afterAll(() => driver.stop());
    declare(() => driver, version);
  });
}

/** A cluster for one test. If that fails, the ends of its logs are printed. */
export async function startProcesses(
  driver: Driver,
  config: Config,
  options?: ProcessOptions,
): Promise<Processes> {
  const cluster = await Processes.start(driver, config, options);
  onTestFailed(() =>
    [cluster.jobManager, ...cluster.taskManagers].forEach(({ log }) => console.error(log.slice(-6000))),
  );
  onTestFinished(() => cluster.stop());
  return cluster;
}

/** Gives a page of the master's REST API, as the console reads it. */
async function list<T>(master: DaemonProcess, what: string, search: string, token?: string): Promise<T[]> {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(`${master.httpUrl}/api/v1/${what}?search=${search}`, { headers });
  return ((await response.json()) as Record<string, T[]>)[what]!;
}

export function shufflesOf(master: DaemonProcess, job: string): Promise<ShuffleStatus[]> {
  return list(master, 'shuffles', job);
}

export function applicationsOf(
  master: DaemonProcess,
  job: string,
  token?: string,
): Promise<ApplicationStatus[]> {
  return list(master, 'applications', job, token);
}

/** Expects all the records of exactly these attempts of the maps, by default the first of each. */
export async function expectWhole(job: Exchange, attempts: readonly number[] = []): Promise<Sum[]> {
  const sums = await job.result();
  const { maps, records } = job.plan;
  expect(producersOf(sums)).toEqual(
    Array.from({ length: maps }, (_, map) => `${map}-${attempts[map] ?? 0}`).sort(),
  );
  expect(total(sums).records).toBe(maps * records);
  return sums;
}
