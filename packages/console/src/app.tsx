import type { FunctionComponent, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { LiveContext, useLive } from './data/use-live.ts';
import { useTheme } from './data/use-theme.ts';
import { sentence } from './format.ts';
import { ApplicationPage, ApplicationsPage } from './pages/applications.tsx';
import { EventsPage } from './pages/events.tsx';
import { HistoryPage } from './pages/history.tsx';
import { OverviewPage } from './pages/overview.tsx';
import { RevocationsPage } from './pages/revocations.tsx';
import { QuotasPage } from './pages/quotas.tsx';
import { SettingsPage } from './pages/settings.tsx';
import { ShufflePage, ShufflesPage } from './pages/shuffles.tsx';
import { SignIn, SignOut } from './pages/sign-in.tsx';
import { WorkerPage, WorkersPage } from './pages/workers.tsx';
import { StaleNotice } from './parts/stale-notice.tsx';

interface Section {
  readonly name: string;
  readonly All: FunctionComponent<{ id?: string }>;
  readonly One?: FunctionComponent<{ id: string }>;
  readonly forAdmins?: boolean;
}

const SECTIONS: Section[] = [
  { name: 'overview', All: OverviewPage },
  { name: 'workers', All: WorkersPage, One: WorkerPage },
  { name: 'applications', All: ApplicationsPage, One: ApplicationPage },
  { name: 'shuffles', All: ShufflesPage, One: ShufflePage },
  { name: 'history', All: HistoryPage, One: ApplicationPage },
  { name: 'quotas', All: QuotasPage },
  { name: 'events', All: EventsPage, forAdmins: true },
  { name: 'settings', All: SettingsPage, One: SettingsPage, forAdmins: true },
  { name: 'revocations', All: RevocationsPage, forAdmins: true },
];

export function App(): VNode {
  const [session, setSession] = useState(0);
  const [hash, setHash] = useState(location.hash);
  const [dark, toggleTheme] = useTheme();
  const live = useLive(session);
  const main = useRef<HTMLElement>(null);
  const { error } = live;
  const signedOut = error?.code === 'UNAUTHENTICATED';
  const overview = signedOut ? undefined : live.overview;
  const [, name, id] = hash.split('/');
  const section = SECTIONS.find((one) => one.name === (name || 'overview'));
  const focusMain = (): void => main.current?.focus({ preventScroll: true });

  useEffect(() => {
    addEventListener('hashchange', () => {
      setHash(location.hash);
      scrollTo(0, 0);
      focusMain();
    });
  }, []);
  useEffect(() => {
    document.title = [section && sentence(section.name), overview?.cluster, 'Shoal']
      .filter(Boolean)
      .join(' · ');
  }, [section, overview?.cluster]);

  return (
    <LiveContext.Provider value={{ ...live }}>
      <button class="skip" onClick={focusMain}>
        Skip to the content
      </button>
      <header>
        <span class="brand">
          <img src="icon.svg" alt="" /> Shoal <span class="quiet">{overview?.cluster}</span>
        </span>
        <nav aria-label="Sections">
          {overview &&
            SECTIONS.filter(({ forAdmins }) => overview.admin || !forAdmins).map((one) => (
              <a key={one.name} href={`#/${one.name}`} aria-current={one === section ? 'page' : undefined}>
                {sentence(one.name)}
              </a>
            ))}
        </nav>
        <div class="actions">
          <button onClick={toggleTheme}>{dark ? 'Light' : 'Dark'}</button>
          {overview?.user && <SignOut user={overview.user} changed={() => setSession(session + 1)} />}
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {signedOut && <SignIn key={session} error={error} changed={() => setSession(session + 1)} />}
        {error && !signedOut && (
          <p class="notice bad" role="alert">
            {sentence(error.message)}. {overview && 'What you see is out of date. '}Trying again…
          </p>
        )}
        {overview && <StaleNotice />}
        {!overview && !error && (
          <p class="blank" role="status">
            Loading…
          </p>
        )}
        {overview && !section && <p class="blank card">There is no such page.</p>}
        {overview && section && (id && section.One ? <section.One key={id} id={id} /> : <section.All />)}
      </main>
    </LiveContext.Provider>
  );
}
