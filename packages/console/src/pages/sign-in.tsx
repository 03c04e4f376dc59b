import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { type ApiError, token } from '../data/api.ts';
import { sentence } from '../format.ts';

export function SignIn({ error, changed }: { error: ApiError; changed: () => void }): VNode {
  const field = useRef<HTMLInputElement>(null);
  const [problem, setProblem] = useState(token.get() && error.message);
  useEffect(() => field.current?.focus(), []);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    // A terminal breaks a long token into lines.
    const typed = field.current!.value.replace(/^\s*Bearer\s|\s/gi, '');
    if (!/^[\w.-]+$/.test(typed))
      return setProblem('a token has only letters, digits, dots, dashes and underscores');
    token.set(typed);
    changed();
  };
  return (
    <form class="card sign-in" onSubmit={submit}>
      <h1>Sign in</h1>
      <p>
        Get a token on a daemon’s host with <code>shoal token --user NAME</code>, and add <code>--admin</code>{' '}
        to manage the cluster. It is kept until this tab closes.
      </p>
      <label>
        Token
        <input ref={field} type="password" autocomplete="off" required />
      </label>
      {problem && (
        <p class="notice bad" role="alert">
          {sentence(problem)}.
        </p>
      )}
      <button class="primary">Sign in</button>
    </form>
  );
}
