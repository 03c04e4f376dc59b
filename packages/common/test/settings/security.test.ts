import { expect, it } from 'vitest';
import { parseSecrets } from '#common/security/secrets';
import { loadSettings } from '#common/settings/load';

const SECRET = 'Zm9yIHRlc3RzIG9ubHksIGFuZCBubyBtb3JlIHRoYW4';
const ids = (text: string): string[] => parseSecrets(text, 'file').map(({ id }) => id);

it.each([`${SECRET}\r\n`, `\n  ${SECRET}\t\n\n`, `# since May\n${SECRET} # the new one`, `"${SECRET}"`])(
  'reads the same secret from %j',
  (text) => {
    expect(ids(text)).toEqual(ids(SECRET));
  },
);

it.each([
  ['# nothing\n', 'holds no secret'],
  [`${SECRET}\nhunter2`, 'fewer than 32 characters on line 2'],
  [`secret ${SECRET}`, 'more than one ASCII word on line 1'],
])('refuses the secrets %j without quoting them', (text, problem) => {
  expect(() => ids(text)).toThrow(problem);
  expect(() => ids(text)).not.toThrow(/hunter2|Zm9y/);
});

it.each([
  [{ 'auth.enabled': true }, 'needs rss.auth.secret.file'],
  [{ 'auth.enabled': false, 'auth.secret.file': '/s' }, 'contradicts'],
  [{ 'rss.auth.secret': SECRET }, 'the nearest is rss.auth.'],
  [{ 'rss.ssl.enabled': true }, 'the nearest is rss.tls.enabled'],
  [{ 'http.metrics.open': false }, 'needs rss.auth.secret.file'],
  [{ 'tls.enabled': true }, 'needs rss.tls.cert.file'],
  [{ 'tls.cert.file': '/c' }, 'needs rss.tls.key.file'],
  [{ 'tls.mutual': true }, 'needs rss.tls.enabled true'],
  [{ 'tls.mutual': true, 'tls.cert.file': '/c', 'tls.key.file': '/k' }, 'needs rss.tls.ca.file'],
  [{ 'http.cors.origins': '*' }, 'expected origins'],
  [{ 'auth.token': 'abc' }, 'use RSS_TOKEN'],
])('does not start a daemon with %j', (overrides, problem) => {
  expect(() => loadSettings({ role: 'master', overrides, env: {} })).toThrow(problem);
});
