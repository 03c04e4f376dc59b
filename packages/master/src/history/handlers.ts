import { ShoalError } from '#common/errors';
import { pageOf } from '#common/protocol/listing';
import type { Event, JobSummary } from '#common/protocol/messages';
import type { Handlers } from '../handlers.ts';
import { visibleUser } from '../security/access.ts';
import type { History } from './history.ts';

const MAX_SHOWN = 200;

export type HistoryMethod = 'ListActs' | 'ListHistory' | 'GetJob';

export function historyHandlers(history: History): Pick<Handlers, HistoryMethod> {
  return {
    async ListActs(request, { signal }) {
      await history.ready(signal);
      const [acts, total] = pageOf('Act', history.acts.all().reverse(), request);
      return { acts, total };
    },
    async ListHistory(request, { caller, signal }) {
      await history.ready(signal);
      return history.finished.list(request, visibleUser(caller));
    },
    async GetJob({ job: key }, { caller, signal }) {
      await history.ready(signal);
      const { job, shuffles } = history.recorder.record(key) ?? (await history.finished.get(key)) ?? {};
      // Keys can be guessed, so another tenant's job looks like none.
      if (!job || job.user !== (visibleUser(caller) ?? job.user))
        throw new ShoalError('NOT_FOUND', `the history has no application ${key}`);
      const acts = history.acts.all().filter(({ application }) => application === key);
      const events = eventsOf(job, history.events.all(), caller.admin);
      return { job, shuffles, events, acts: acts.slice(-MAX_SHOWN) };
    },
  };
}

/** Gives the job's own events, and the cluster's while it ran. Of too many, those that only inform go first. */
function eventsOf({ key, startedMs, endedMs }: JobSummary, all: readonly Event[], admin: boolean): Event[] {
  const ranAt = (timeMs: number): boolean => timeMs >= startedMs && timeMs <= (endedMs || Infinity);
  const events = all.filter(
    (one) => one.applicationKey === key || (ranAt(one.timeMs) && isAboutCluster(one, admin)),
  );
  const rank = ({ applicationKey, level }: Event): number => (applicationKey ? 0 : level === 'info' ? 2 : 1);
  const shown = new Set(events.toSorted((a, b) => rank(a) - rank(b)).slice(0, MAX_SHOWN));
  return events.filter((one) => shown.has(one));
}

/** A tenant sees what befalls workers and masters, but not the settings or the object store's errors. */
function isAboutCluster(
  { shuffle, application, applicationKey, worker, module }: Event,
  admin: boolean,
): boolean {
  if (shuffle || application || applicationKey) return false;
  return admin || module === 'master.ha' || (module === 'master.workers' && worker !== '');
}
