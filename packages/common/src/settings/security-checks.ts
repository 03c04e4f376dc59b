import type { Key, Role, Settings } from './keys.ts';

/** Refuses settings that would leave a daemon less protected than they seem to say. */
export function checkSecurity(
  settings: Settings,
  role: Role,
  cite: (key: Key) => string,
  refuse: (problem: string) => void,
): void {
  const need = (cause: Key, key: Key): void => {
    if (settings[key] === undefined) refuse(`${cite(cause)} needs rss.${key}`);
  };
  if (settings['tls.cert.file']) need('tls.cert.file', 'tls.key.file');
  if (settings['tls.key.file']) need('tls.key.file', 'tls.cert.file');
  const isDaemon = role === 'master' || role === 'worker';
  // A client may turn off the TLS of a file that it shares with daemons, as for a local cluster.
  const needsTls =
    !settings['tls.enabled'] && (isDaemon || !(settings['tls.cert.file'] ?? settings['tls.ca.file']));
  for (const key of ['tls.mutual', 'tls.serverName'] as const)
    if (settings[key] && needsTls) refuse(`${cite(key)} needs rss.tls.enabled true, or rss.tls.cert.file`);
  if (settings['auth.enabled'] === false && settings['auth.secret.file'])
    refuse(`${cite('auth.enabled')} contradicts ${cite('auth.secret.file')}: remove one`);
  if (!isDaemon) return;

  if (settings['auth.enabled']) need('auth.enabled', 'auth.secret.file');
  for (const key of ['http.health.open', 'http.metrics.open'] as const)
    if (!settings[key]) need(key, 'auth.secret.file');
  if (settings['tls.enabled'] && !settings['tls.key.file']) need('tls.enabled', 'tls.cert.file');
  if (settings['tls.mutual']) need('tls.mutual', 'tls.ca.file');
}
