import type { VNode } from 'preact';
import { path, request, type SettingStatus } from '../data/api.ts';
import { Action } from '../parts/action.tsx';
import { Heading } from '../parts/small.tsx';
import { type Column, PagedTable } from '../parts/table.tsx';

const COLUMNS: Column<SettingStatus>[] = [
  {
    title: 'Key',
    sort: 'key',
    cell: ({ key, description }) => (
      <div class="described">
        <code>{key}</code>
        <div class="quiet">{prose(description)}</div>
      </div>
    ),
  },
  { title: 'Default', cell: ({ defaultValue }) => prose(defaultValue || '–') },
  { title: 'Unit', cell: ({ unit }) => <span class="clipped quiet">{unit || '–'}</span> },
  { title: 'Value', cell: ({ value }) => value || '–' },
  { title: 'Source', sort: 'source', cell: ({ source }) => source },
  {
    title: 'Dynamic',
    sort: 'dynamic',
    numeric: true,
    cell: (one, reload) => one.dynamic && <Changes setting={one} done={reload} />,
  },
];

/** Of Markdown it keeps the code, and the words of links, which lead into the manual. */
function prose(markdown: string): (VNode | string)[] {
  return markdown
    .replace(/\[([^\]]+)\]\([^)]+\)/g, '$1')
    .split('`')
    .map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}

function Changes({
  setting: { key, value, source, description, expected },
  done,
}: {
  setting: SettingStatus;
  done: () => void;
}): VNode {
  const url = path`settings/${key}`;
  return (
    <div class="actions">
      {source === 'live' && (
        <Action label="Reset" subject={key} done={done} run={() => request(url, 'DELETE')}>
          Each daemon goes back to the value that it started with.
        </Action>
      )}
      <Action
        label="Change"
        subject={key}
        done={done}
        run={(fields) => request(url, 'PUT', { value: fields.get('value') })}
      >
        <p>
          {prose(description)} Give {expected}. It takes effect in the whole cluster at once, and outlasts
          restarts.
        </p>
        <label>
          Value
          <input
            name="value"
            required
            defaultValue={value}
            placeholder={key === 'rss.log.levels' ? 'worker.storage.*=debug' : ''}
          />
        </label>
      </Action>
    </div>
  );
}

/** `id` is a worker's, for its settings in place of the master's. */
export function SettingsPage({ id }: { id?: string }): VNode {
  return (
    <>
      <Heading title={id ? `Settings of worker ${id}` : 'Settings'} />
      <PagedTable
        name="settings"
        filter={id ? { worker: id } : {}}
        columns={COLUMNS}
        keyOf={({ key }) => key}
        firstOrder={{ sort: 'dynamic', descending: true }}
        empty="It has reported none."
      />
    </>
  );
}
