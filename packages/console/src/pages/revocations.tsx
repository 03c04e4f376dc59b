import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { request, type Revocation } from '../data/api.ts';
import { Action } from '../parts/action.tsx';
import { Heading } from '../parts/small.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';

const COLUMNS: Column<Revocation>[] = [
  { title: 'Revoked', sort: 'revokedMs', cell: ({ revokedMs }) => new Date(revokedMs).toLocaleString() },
  { title: 'Account', sort: 'account', cell: ({ account }) => account || '–' },
  { title: 'By', sort: 'revokedBy', cell: ({ revokedBy }) => revokedBy },
  { title: 'Id', cell: ({ tokenId, allSessions }) => (allSessions ? 'Every session' : tokenId) },
  { title: 'Kept until', sort: 'expiresMs', cell: ({ expiresMs }) => new Date(expiresMs).toLocaleString() },
];

export function RevocationsPage(): VNode {
  const [changes, setChanges] = useState(0);
  return (
    <>
      <Heading title="Revocations">
        <Action
          label="Revoke"
          subject="a token"
          danger
          run={(fields) => request('revocations', 'POST', Object.fromEntries(fields))}
          done={() => setChanges(changes + 1)}
        >
          <p>The masters refuse it from now on. Jobs that have already joined with it go on.</p>
          <label>
            The token, or its id
            <input name="token" type="password" autocomplete="off" required />
          </label>
        </Action>
      </Heading>
      <PagedTable
        key={changes}
        name="revocations"
        columns={COLUMNS}
        keyOf={({ tokenId }) => tokenId}
        empty="No token is revoked."
      />
    </>
  );
}
