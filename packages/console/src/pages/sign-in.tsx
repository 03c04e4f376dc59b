import './sign-in.css';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { type ApiError, request, token } from '../data/api.ts';
import {
  finishWithProvider,
  isBackFromProvider,
  leaveForProvider,
  signIn,
  signOut,
} from '../data/session.ts';
import { sentence } from '../format.ts';

type Methods = Partial<Record<'oidc' | 'ldap' | 'kerberos', boolean>>;

export function SignIn({ error, changed }: { error: ApiError; changed: () => void }): VNode {
  const card = useRef<HTMLDivElement>(null);
  const [methods, setMethods] = useState<Methods>();
  const [busy, setBusy] = useState(false);
  // A visitor who has shown nothing yet has done nothing wrong.
  const [problem, setProblem] = useState(error.message.startsWith('this needs') ? '' : error.message);
  const attempt = (step: Promise<void>): void => {
    setBusy(true);
    setProblem('');
    step.catch(({ message }: Error) => setProblem(message)).finally(() => setBusy(false));
  };
  useEffect(() => {
    request<Methods>('sign-in').then(setMethods, () => setMethods({}));
    if (isBackFromProvider()) attempt(finishWithProvider().then(changed));
  }, []);
  useEffect(() => card.current?.querySelector<HTMLElement>('input, button')?.focus(), [methods]);

  const way = (
    label: string,
    run: (fields: FormData) => Promise<void>,
    fields?: ComponentChildren,
  ): VNode => (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (!busy) attempt(run(new FormData(event.currentTarget)));
      }}
    >
      {fields}
      <button class="primary" aria-busy={busy}>
        {label}
      </button>
    </form>
  );
  return (
    <div ref={card} class="card sign-in">
      <h1>Sign in</h1>
      {problem && (
        <p class="notice bad" role="alert">
          {sentence(problem)}.
        </p>
      )}
      {methods?.oidc && way('Sign in with single sign-on', leaveForProvider)}
      {methods?.kerberos && way('Sign in with Kerberos', () => signIn({}).then(changed))}
      {methods?.ldap &&
        way(
          'Sign in with a password',
          (fields) => signIn({ ldap: Object.fromEntries(fields) }).then(changed),
          <>
            <label>
              Name
              <input name="name" autocomplete="username" autocapitalize="none" required />
            </label>
            <label>
              Password
              <input name="password" type="password" autocomplete="current-password" required />
            </label>
          </>,
        )}
      {methods &&
        way(
          'Sign in',
          (fields) => keepToken(fields.get('token') as string).then(changed),
          <>
            <p>
              Get a token on a daemon’s host with <code>shoal token --user NAME</code>, and add{' '}
              <code>--admin</code> to manage the cluster. It is kept until this tab closes.
            </p>
            <label>
              Token
              <input name="token" type="password" autocomplete="off" required />
            </label>
          </>,
        )}
    </div>
  );
}

async function keepToken(pasted: string): Promise<void> {
  // A terminal breaks a long token into lines.
  const typed = pasted.replace(/^\s*Bearer\s|\s/gi, '');
  if (!/^[\w.-]+$/.test(typed))
    throw new Error('a token has only letters, digits, dots, dashes and underscores');
  token.set(typed);
  // A provider's token may be good and still give no role, and the console could then not be left.
  await request('session').catch((error: ApiError) => {
    if (error.code !== 'PERMISSION_DENIED' && error.code !== 'UNAUTHENTICATED') return;
    token.clear();
    throw error;
  });
}

/** A session that could not be ended must not seem to be. */
export function SignOut({ user, changed }: { user: string; changed: () => void }): VNode {
  const [problem, setProblem] = useState('');
  const failed = ({ code, message }: ApiError): void =>
    code === 'UNAUTHENTICATED' ? changed() : setProblem(message);
  return (
    <>
      {problem && <span role="alert">You are still signed in: {problem}.</span>}
      <button onClick={() => void signOut().then(changed, failed)}>Sign out {user}</button>
    </>
  );
}
