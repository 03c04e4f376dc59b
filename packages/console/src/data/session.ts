import { type OidcBeginning, request, token } from './api.ts';

const FLOW = 'shoal-sign-in';

/** A pasted token would be sent in place of the new cookie, so it is forgotten. */
export async function signIn(proof: object): Promise<void> {
  token.clear();
  await request('session', 'POST', proof);
}

/** A pasted token is only forgotten, since jobs may use it too. */
export async function signOut(): Promise<void> {
  if (token.get()) token.clear();
  else await request('session', 'DELETE');
}

export async function leaveForProvider(): Promise<void> {
  const { url, flow } = await request<OidcBeginning>('sign-in/oidc', 'POST');
  sessionStorage.setItem(FLOW, JSON.stringify({ flow, hash: location.hash }));
  location.assign(url);
}

export function isBackFromProvider(): boolean {
  return new URLSearchParams(location.search).has('state');
}

/** Takes the provider's answer out of the address, and returns to the page that the person had asked for. */
export async function finishWithProvider(): Promise<void> {
  const query = location.search;
  const { flow, hash = '' } = JSON.parse(sessionStorage.getItem(FLOW) ?? '{}') as Record<
    string,
    string | undefined
  >;
  sessionStorage.removeItem(FLOW);
  history.replaceState(null, '', location.pathname + hash);
  dispatchEvent(new HashChangeEvent('hashchange'));
  if (!flow) throw new Error('that sign-in did not begin in this tab: try again');
  await signIn({ oidc: { flow, query } });
}
