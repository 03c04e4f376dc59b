import type { Keyring } from '#common/security/keyring';
import type { Settings } from '#common/settings/keys';
import type { CodeFlow } from './code-flow.ts';
import type { Directory } from './directory.ts';
import type { Issuer } from './issuer.ts';
import { providerFetch } from './provider-fetch.ts';
import { settingFile } from './setting-file.ts';
import type { Spnego } from './spnego.ts';

export interface Providers {
  readonly issuers: Issuer[];
  codeFlow?: CodeFlow;
  directory?: Directory;
  spnego?: Spnego;
}

/** Loads the library of each method that is configured, and reads its files. It calls no provider. */
export async function openProviders(
  settings: Settings,
  keyring: Keyring | undefined,
  warn: (message: string) => void,
): Promise<Providers> {
  const providers: Providers = { issuers: [] };
  if (!keyring) return providers;
  for (const source of ['oidc', 'jobs'] as const) {
    const url = settings[`auth.${source}.issuer`];
    if (url === undefined) continue;
    const { Issuer } = await import('./issuer.ts');
    const fetch = providerFetch(settingFile(settings, `auth.${source}.ca.file`));
    const audience = settings[`auth.${source}.audience`];
    providers.issuers.push(
      new Issuer({ source, url, audience, fetch, warn, ...OWN_OPTIONS[source](settings) }),
    );
  }
  const clientId = settings['auth.oidc.client.id'];
  if (clientId !== undefined) {
    providers.codeFlow = new (await import('./code-flow.ts')).CodeFlow({
      issuer: providers.issuers[0]!,
      keyring,
      clientId,
      secret: settingFile(settings, 'auth.oidc.client.secret.file'),
      scopes: settings['auth.oidc.scopes'],
      redirectUri: settings['http.publicUrl']!,
    });
  }
  const { 'auth.ldap.url': ldap, 'auth.kerberos.keytab': keytab, 'auth.kerberos.realm': realm } = settings;
  if (ldap) providers.directory = new (await import('./directory.ts')).Directory(settings, ldap);
  if (keytab) providers.spnego = (await import('./spnego.ts')).spnego(keytab, realm!, providers.directory);
  return providers;
}

type Claims = Record<string, unknown>;

const OWN_OPTIONS = {
  oidc: (settings: Settings) => ({
    userClaim: settings['auth.oidc.userClaim'],
    groupsOf: (claims: Claims) => claimAt(claims, settings['auth.oidc.groupsClaim']),
  }),
  jobs: (settings: Settings) => ({
    userClaim: 'sub',
    keysUrl: settings['auth.jobs.jwks.url'],
    token: settingFile(settings, 'auth.jobs.token.file'),
    // A service account's token has no groups, and Kubernetes itself derives this one from the name.
    groupsOf: ({ sub, groups }: Claims) =>
      groups ??
      /^system:serviceaccount:([^:]+):/.exec(String(sub))?.[1]?.replace(/^/, 'system:serviceaccounts:'),
  }),
};

/** A claim's own name may be a URL, so it is tried whole before its dots are followed. */
function claimAt(claims: Claims, path: string): unknown {
  return (
    claims[path] ??
    path.split('.').reduce<unknown>((inner, key) => (inner as Claims | undefined)?.[key], claims)
  );
}
