import type { ComponentChildren, VNode } from 'preact';
import type { Resource } from '../data/use-resource.ts';
import { number, sentence } from '../format.ts';

const TONES: Record<string, string[]> = {
  good: ['active', 'healthy', 'written', 'leader', 'decommissioned'],
  warn: ['excluded', 'stopping', 'decommissioning', 'unreachable', 'unresponsive', 'slow', 'warning', 'warn'],
  bad: ['lost', 'failed', 'full', 'damaged', 'critical', 'error', 'down'],
};

export function Badge({ state }: { state: string }): VNode {
  return (
    <span class={`badge ${Object.keys(TONES).find((tone) => TONES[tone]!.includes(state)) ?? ''}`}>
      {state}
    </span>
  );
}

interface UsageProps {
  readonly used: number;
  readonly limit: number | undefined;
  readonly format?: (amount: number) => string;
  /** Reaching the limit is no cause for alarm. */
  readonly calm?: boolean;
}

export function Usage({ used, limit, format = number, calm }: UsageProps): VNode {
  if (limit === undefined || limit === Number.MAX_SAFE_INTEGER) return <>{format(used)}</>;
  const share = limit > 0 ? Math.min(1, used / limit) : Number(calm ?? used > 0);
  return (
    <span class="usage">
      {format(used)} <span class="quiet">of {format(limit)}</span>
      <span class="track" aria-hidden="true">
        <span class={share >= 0.9 && !calm ? 'fill bad' : 'fill'} style={{ width: `${share * 100}%` }} />
      </span>
    </span>
  );
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name} class="card">
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Shows what an engine says of a thing, without what it left empty. */
export function Origin({ texts }: { texts: Record<string, string | undefined> }): VNode | null {
  const given = Object.entries(texts).filter(([, text]) => text);
  if (given.length === 0) return null;
  return (
    <dl class="origin card">
      {given.map(([name, text]) => (
        <div key={name}>
          <dt class="quiet">{name}</dt>
          <dd>{text}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Fills a table's cell with a text and a lesser one below it. Long ones are cut, and show in full on hover. */
export function TwoLines({ first, second }: Record<'first' | 'second', string | undefined>): VNode {
  return (
    <>
      <div class="clipped" title={first}>
        {first || '–'}
      </div>
      {second && (
        <div class="clipped quiet" title={second}>
          {second}
        </div>
      )}
    </>
  );
}

export function Heading({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="heading">
      <h1>{title}</h1>
      {children}
    </div>
  );
}

/** Shows a resource once there is one, and its error beside what was last known. */
export function Loaded<T>({
  of,
  children,
}: {
  of: Resource<T>;
  children: (value: T) => ComponentChildren;
}): VNode {
  const { value, error, reload } = of;
  return (
    <>
      {error && (
        <p class="notice bad" role="alert">
          {sentence(error.message)}. <button onClick={reload}>Try again</button>
        </p>
      )}
      {value !== undefined
        ? children(value)
        : !error && (
            <p class="blank" role="status">
              Loading…
            </p>
          )}
    </>
  );
}
