import { JOB_SORTS } from '#common/protocol/history';
import { sortFields } from '#common/protocol/listing';
import { parsePeriod } from '#common/settings/moment';
import type { Operation } from './operation.ts';

const TIME = 'a time such as 2026-05-31T22:00Z, milliseconds since 1970, or how long ago, such as 12h';

export const HISTORY_OPERATIONS: Readonly<Record<string, Operation>> = {
  listActs: {
    route: 'GET /acts',
    summary: 'Who did which administrative act, newest first (admins)',
    reply: 'ListActsReply',
    sorts: sortFields('Act'),
    filters: { search: 'Only those with this in their user, action or request, in any letter case' },
    run: ({ master, list }) => master.call('ListActs', list),
  },
  listHistory: {
    route: 'GET /history',
    summary: "The caller's finished applications, or all for an admin, the last to end first",
    reply: 'ListHistoryReply',
    sorts: [...JOB_SORTS.keys()],
    filters: {
      search: 'Only those with this in their key, id, name, user, state or origin, in any letter case',
      user: "Only this tenant's",
      from: `Only those that ended at or after this: ${TIME}`,
      to: `Only those that started at or before this: ${TIME}`,
    },
    run({ master, list }) {
      const filters = list as { user?: string; from?: string; to?: string };
      return master.call('ListHistory', { list, user: filters.user || undefined, ...parsePeriod(filters) });
    },
  },
  getJob: {
    route: 'GET /history/:key',
    summary: "A finished or running application's shuffles and events, and what slowed it",
    reply: 'JobReport',
    run: ({ master, id }) => master.call('GetJob', { job: id }),
  },
};
