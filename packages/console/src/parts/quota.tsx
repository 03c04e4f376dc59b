import type { VNode } from 'preact';
import { ApiError, type Limits, type ListQuotasReply, path, type QuotaStatus, request } from '../data/api.ts';
import { formatAmount, parseAmount } from '../data/quota-amounts.ts';
import { useOverview } from '../data/use-live.ts';
import { useResource } from '../data/use-resource.ts';
import { bytes, number } from '../format.ts';
import { Action } from './action.tsx';
import { Facts, Loaded, Usage } from './small.tsx';

interface Measure {
  readonly field: keyof Limits;
  readonly title: string;
  readonly isSize: boolean;
}

export const MEASURES: readonly Measure[] = [
  { field: 'bytes', title: 'Stored', isSize: true },
  { field: 'shuffles', title: 'Shuffles', isSize: false },
  { field: 'slots', title: 'Slots', isSize: false },
  { field: 'partitionBytes', title: 'Largest partition', isSize: true },
];

export function usageOf(status: QuotaStatus, { field, isSize }: Measure): VNode {
  const used = status[field];
  if (used === undefined) return <span class="quiet">no limit</span>;
  return <Usage used={used} limit={status.quota!.limits?.[field]} format={isSize ? bytes : number} />;
}

function textOf(fields: FormData, name: string): string {
  return (fields.get(name) as string).trim();
}

function limitsOf(fields: FormData): Limits {
  const given = MEASURES.filter(({ field }) => textOf(fields, field)).map(({ field, title, isSize }) => {
    const amount = parseAmount(textOf(fields, field), isSize);
    if (!Number.isNaN(amount)) return [field, amount] as const;
    const expected = isSize ? 'a size such as 50g' : 'a whole number';
    const message = `${title} cannot be “${textOf(fields, field)}”: expected ${expected}, or “unlimited”`;
    throw new ApiError({ code: 'INVALID_ARGUMENT', message });
  });
  return Object.fromEntries(given);
}

/** It edits the quota of `status`, or without one asks whose to set. */
export function QuotaForm({ status, done }: { status?: QuotaStatus; done: () => void }): VNode {
  const { user, application } = status?.quota ?? {};
  const save = async (fields: FormData): Promise<unknown> => {
    const limits = limitsOf(fields);
    if (status) return request('quotas', 'PUT', { user, application, limits, reset: true });
    if (Object.keys(limits).length === 0)
      throw new ApiError({ code: 'INVALID_ARGUMENT', message: 'give at least one limit' });
    const whose = { user: textOf(fields, 'user'), application: textOf(fields, 'application') || undefined };
    return request('quotas', 'PUT', { ...whose, limits });
  };
  const isOpenCluster = useOverview().user === '';
  const subject = status ? `the quota of ${application ?? (user || 'everyone')}` : 'a quota';
  return (
    <Action
      label={status ? 'Change' : 'Set'}
      text={status ? 'Change quota' : 'Set a quota'}
      subject={subject}
      run={save}
      done={done}
    >
      <div class="fields">
        {!status && (
          <>
            <label hidden={isOpenCluster}>
              User
              <input name="user" required={!isOpenCluster} />
            </label>
            <label>
              Application’s id or name
              <input name="application" placeholder="all of them together" />
            </label>
          </>
        )}
        {MEASURES.map(({ field, title, isSize }) => {
          const own = status?.ownLimits?.[field];
          return (
            <label key={field}>
              {title}
              <input name={field} defaultValue={own === undefined ? '' : formatAmount(own, isSize)} />
            </label>
          );
        })}
        <p class="quiet">
          A size is like 512m or 2t, and any limit may be “unlimited”. An empty one{' '}
          {status ? 'goes back to its default' : 'stays as it is'}.
        </p>
      </div>
    </Action>
  );
}

/** Shows an application's use against each of its limits. `id` is its key. */
export function ApplicationQuota({ id }: { id: string }): VNode {
  const resource = useResource<ListQuotasReply>(path`quotas?application=${id}`);
  const { admin } = useOverview();
  return (
    <Loaded of={resource}>
      {({ quotas: [status] }) =>
        status && (
          <>
            <Facts facts={Object.fromEntries(MEASURES.map((one) => [one.title, usageOf(status, one)]))} />
            {admin && <QuotaForm status={status} done={resource.reload} />}
          </>
        )
      }
    </Loaded>
  );
}
