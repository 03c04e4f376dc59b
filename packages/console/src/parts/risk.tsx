import type { VNode } from 'preact';
import { path, type Risk, type RiskCounts } from '../data/api.ts';
import { number, sentence } from '../format.ts';
import { Usage } from './small.tsx';

const LOOKS: Record<string, { label: string; tone: string } | undefined> = {
  safe: { label: 'safe', tone: 'good' },
  unreplicated: { label: 'in one copy, as asked', tone: 'plain' },
  'one-copy': { label: 'down to one copy', tone: 'warn' },
  unreadable: { label: 'unreadable', tone: 'bad' },
  lost: { label: 'lost', tone: 'bad' },
};
/** The summary names this many. */
const MAPS_IN_SUMMARY = 20;

export function RiskBadge({ risk }: { risk: Risk | null }): VNode | null {
  return (
    risk && (
      <span class={`badge ${LOOKS[risk.state]?.tone}`} title={sentence(risk.summary)}>
        {LOOKS[risk.state]?.label}
      </span>
    )
  );
}

export function RiskNotice({ risk }: { risk: Risk }): VNode {
  const { state, summary, workers, lostMaps, lostMapCount, repairsDone, repairsLeft } = risk;
  return (
    <section class={`notice risk ${LOOKS[state]?.tone}`} aria-label="Risk" aria-live="polite">
      <b>{sentence(summary)}.</b>
      {workers.length > 0 && (
        <div class="links">
          Missing:
          {workers.map(({ id, address }) => (
            <a key={id} href={path`#/workers/${id}`}>
              {address}
            </a>
          ))}
        </div>
      )}
      {repairsLeft > 0 && (
        <div>
          Locations repaired: <Usage used={repairsDone} limit={repairsDone + repairsLeft} calm />
        </div>
      )}
      {lostMaps.length > MAPS_IN_SUMMARY && (
        <details>
          <summary>
            {number(lostMaps.length)} of the {number(lostMapCount)} lost maps
          </summary>
          {lostMaps.join(', ')}
        </details>
      )}
    </section>
  );
}

/** It takes the colour of the worst. */
export function RiskTotals({ risks }: { risks: RiskCounts }): VNode | null {
  const { worst, lost, unreadable, oneCopy, unreplicated, safe } = risks;
  const parts = Object.entries({ lost, unreadable, 'one-copy': oneCopy, unreplicated, safe })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `${number(count)} ${LOOKS[state]?.label}`);
  if (parts.length === 0) return null;
  return (
    <p class={`notice risk ${LOOKS[worst]?.tone}`}>
      <b>
        <a href="#/shuffles">Shuffles</a>: {parts.join('; ')}.
      </b>
    </p>
  );
}
