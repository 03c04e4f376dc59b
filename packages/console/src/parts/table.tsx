import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { useRemembered } from '../data/use-remembered.ts';
import { useResource } from '../data/use-resource.ts';
import { number } from '../format.ts';
import { Loaded } from './small.tsx';

const PAGE = 50;

export interface Column<T> {
  readonly title: string;
  readonly cell: (item: T, reload: () => void) => ComponentChildren;
  /** The field by which the master sorts. */
  readonly sort?: string;
  readonly numeric?: boolean;
  /** The first click sorts in descending order, as it does for numbers. */
  readonly worstFirst?: boolean;
}

interface TableProps<T> {
  /** The list's name in the API's reply. */
  readonly name: string;
  readonly columns: readonly Column<T>[];
  readonly keyOf: (item: T, index: number) => string;
}

interface Order {
  readonly sort: string;
  readonly descending: boolean;
}

interface GridProps<T> extends TableProps<T> {
  readonly items: readonly T[];
  readonly order?: Order | undefined;
  readonly reorder?: (order: Order) => void;
  readonly reload?: () => void;
}

export function Table<T>({
  name,
  columns,
  items,
  keyOf,
  order,
  reorder,
  reload = () => undefined,
}: GridProps<T>): VNode {
  const head = ({ title, sort, numeric = false, worstFirst = numeric }: Column<T>): VNode => {
    const descending = sort && sort === order?.sort ? order.descending : undefined;
    const direction = descending === undefined ? undefined : descending ? 'descending' : 'ascending';
    return (
      <th key={title} scope="col" class={numeric ? 'numeric' : ''} aria-sort={direction}>
        {sort && reorder ? (
          <button
            onClick={() => reorder({ sort, descending: descending === undefined ? worstFirst : !descending })}
          >
            {title}
          </button>
        ) : (
          title
        )}
      </th>
    );
  };
  return (
    <div class="card scroll">
      <table aria-label={name}>
        <thead>
          <tr>{columns.map(head)}</tr>
        </thead>
        <tbody>
          {items.map((item, index) => (
            <tr key={keyOf(item, index)}>
              {columns.map(({ title, cell, numeric }) => (
                <td key={title} class={numeric ? 'numeric' : ''}>
                  {cell(item, reload)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagedProps<T> extends TableProps<T> {
  /** Default: its name. */
  readonly path?: string;
  readonly filter?: Record<string, string>;
  readonly firstOrder?: Order;
  /** What the empty search box says. */
  readonly hint?: string;
  readonly empty: ComponentChildren;
}

/** A list that the master searches, sorts and cuts into pages, so that its length does not matter. */
export function PagedTable<T>({ path, filter, firstOrder, hint, empty, ...table }: PagedProps<T>): VNode {
  const [{ search, order, offset }, setView] = useRemembered(path ?? table.name, {
    search: '',
    order: firstOrder,
    offset: 0,
  });
  const sorting = order && { sort: order.sort, order: order.descending ? 'desc' : 'asc' };
  const query = new URLSearchParams({
    ...filter,
    ...sorting,
    search,
    offset: String(offset),
    limit: String(PAGE),
  });
  const page = useResource<Record<string, T[]> & { total: number }>(`${path ?? table.name}?${query}`);
  const total = page.value?.total ?? 0;
  const go = (to: number): void => {
    if (to >= 0 && (to < total || to === 0)) setView({ search, order, offset: to });
  };
  useEffect(() => {
    if (page.value && offset > 0 && offset >= total) go(Math.max(0, Math.ceil(total / PAGE) - 1) * PAGE);
  }, [page.value]);
  return (
    <>
      <div class="toolbar">
        <input
          type="search"
          aria-label={`Search ${table.name}`}
          placeholder={hint ?? `Search ${table.name}`}
          value={search}
          onInput={({ currentTarget }) => setView({ search: currentTarget.value, order, offset: 0 })}
        />
        {total > PAGE && (
          <div class="actions">
            <span class="quiet">
              {number(offset + 1)}–{number(Math.min(total, offset + PAGE))} of {number(total)}
            </span>
            <button aria-disabled={offset === 0} onClick={() => go(offset - PAGE)}>
              Previous
            </button>
            <button aria-disabled={offset + PAGE >= total} onClick={() => go(offset + PAGE)}>
              Next
            </button>
          </div>
        )}
      </div>
      <Loaded of={page}>
        {(value) =>
          total === 0 ? (
            <p class="blank card">{search ? `No ${table.name} match “${search}”.` : empty}</p>
          ) : (
            <Table
              {...table}
              items={value[table.name]!}
              order={order}
              reorder={(next) => setView({ search, order: next, offset: 0 })}
              reload={page.reload}
            />
          )
        }
      </Loaded>
    </>
  );
}
