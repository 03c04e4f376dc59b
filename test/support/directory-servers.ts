// OpenLDAP and MIT Kerberos on loopback, from Debian's slapd, krb5-kdc, krb5-admin-server and krb5-user.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { waitFor } from './cluster-state.ts';
import { Authority } from './credentials.ts';
import { freePort } from './ports.ts';
import { temporaryFolder } from './temporary-folder.ts';

const BASE = 'dc=example,dc=test';
const PATH = `${process.env.PATH}:/usr/sbin`;
export const REALM = 'EXAMPLE.TEST';
export const SEARCH_PASSWORD = 'the password of the searcher';
/** It has the characters that are special in a filter or in a distinguished name. */
export const ODD_NAME = 'o(d*d)\\, +one';
export const passwordOf = (name: string): string => `pässword of ${name}`;

async function serve(program: string, args: string[], port: number, env = {}): Promise<() => Promise<void>> {
  const child = spawn(program, args, { env: { PATH, ...env }, stdio: 'ignore' });
  const exited = once(child, 'exit');
  const stop = async (): Promise<void> => {
    child.kill('SIGKILL');
    await exited;
  };
  onTestFinished(stop);
  await waitFor(program, async () => {
    const socket = connect(port, '127.0.0.1');
    const problem = await once(socket, 'connect').then(() => false as const, String);
    socket.destroy();
    return problem;
  });
  return stop;
}

function entries(): string {
  const dnOf = (name: string): string => `uid=${name.replace(/[\\,+]/g, '\\$&')},ou=people,${BASE}`;
  const person = (name: string): string =>
    `dn: ${dnOf(name)}\nobjectClass: inetOrgPerson\nuid: ${name}\ncn: x\nsn: x\n` +
    `userPassword:: ${Buffer.from(passwordOf(name)).toString('base64')}`;
  const group = (name: string, members: string[]): string =>
    [`dn: cn=${name},ou=groups,${BASE}\nobjectClass: groupOfNames\ncn: ${name}`, ...members.map(dnOf)].join(
      '\nmember: ',
    );
  return [
    `dn: ${BASE}\nobjectClass: domain\ndc: example`,
    ...['people', 'groups'].map((ou) => `dn: ou=${ou},${BASE}\nobjectClass: organizationalUnit\nou: ${ou}`),
    ...['olga', 'alice', 'nobody', ODD_NAME].map(person),
    group('Operators', ['olga']),
    group('analysts', ['alice', ODD_NAME]),
  ].join('\n\n');
}

export interface Ldap {
  readonly config: Record<string, string>;
  readonly secureUrl: string;
  readonly stop: () => Promise<void>;
}

/** Like many servers, it reports success for a bind with a name and no password. */
export async function startLdap(): Promise<Ldap> {
  const folder = temporaryFolder();
  const [conf, passwordFile] = [join(folder, 'slapd.conf'), join(folder, 'password')];
  const tls = new Authority(folder).issue('directory');
  mkdirSync(join(folder, 'data'));
  writeFileSync(passwordFile, `${SEARCH_PASSWORD}\r\n`);
  const lines = [
    ...['core', 'cosine', 'nis', 'inetorgperson'].map((name) => `include /etc/ldap/schema/${name}.schema`),
    'modulepath /usr/lib/ldap\nmoduleload back_mdb\nallow bind_anon_dn',
    `TLSCertificateFile "${tls['tls.cert.file']}"\nTLSCertificateKeyFile "${tls['tls.key.file']}"`,
    `database mdb\nsuffix "${BASE}"\ndirectory "${folder}/data"`,
    `rootdn "cn=searcher,${BASE}"\nrootpw "${SEARCH_PASSWORD}"\naccess to * by anonymous auth\n`,
  ];
  writeFileSync(conf, lines.join('\n'));
  execFileSync('slapadd', ['-f', conf], { input: `${entries()}\n`, env: { PATH }, stdio: 'pipe' });
  const [port, securePort] = [await freePort(), await freePort()];
  const [url, secureUrl] = [`ldap://127.0.0.1:${port}`, `ldaps://127.0.0.1:${securePort}`];
  const config = {
    'auth.ldap.url': url,
    'auth.ldap.ca.file': tls['tls.ca.file'],
    'auth.ldap.bind.dn': `cn=searcher,${BASE}`,
    'auth.ldap.bind.password.file': passwordFile,
    'auth.ldap.user.base': `ou=people,${BASE}`,
    'auth.ldap.group.base': `ou=groups,${BASE}`,
  };
  return {
    config,
    secureUrl,
    stop: await serve('slapd', ['-d', '0', '-f', conf, '-h', `${url} ${secureUrl}`], port),
  };
}

export interface Kdc {
  readonly keytab: string;
  /** This leads Kerberos's library to the realm. */
  readonly env: Record<string, string>;
  /** Gives the environment of one who has a ticket. */
  readonly kinit: (name: string) => Record<string, string>;
  readonly admin: (query: string) => void;
  readonly stop: () => Promise<void>;
}

/** The keytab has the keys of HTTP/localhost. */
export async function startKdc(names: readonly string[]): Promise<Kdc> {
  const [folder, port] = [temporaryFolder(), await freePort()];
  const [conf, keytab] = [join(folder, 'krb5.conf'), join(folder, 'http.keytab')];
  const address = `127.0.0.1:${port}`;
  const lines = [
    `[libdefaults]\ndefault_realm = ${REALM}\nqualify_shortname = ""`,
    ...['dns_lookup_kdc', 'dns_lookup_realm', 'dns_canonicalize_hostname', 'rdns'].map(
      (key) => `${key} = false`,
    ),
    `[realms]\n${REALM} = {\nkdc = ${address}\nkdc_listen = ${address}\nkdc_tcp_listen = ${address}`,
    `database_name = ${folder}/principals\nkey_stash_file = ${folder}/stash\n}\n`,
  ];
  writeFileSync(conf, lines.join('\n'));
  const env = { KRB5_CONFIG: conf, KRB5_KDC_PROFILE: conf, KRB5RCACHEDIR: folder };
  const run = (program: string, args: string[], input = ''): void =>
    void execFileSync(program, args, { env: { PATH, ...env }, input, stdio: 'pipe' });
  const admin = (query: string): void => run('kadmin.local', ['-p', 'admin', '-q', query]);
  run('kdb5_util', ['create', '-s', '-P', 'master key']);
  for (const name of names) admin(`addprinc -pw secret ${name}`);
  admin('addprinc -randkey HTTP/localhost');
  admin(`ktadd -k "${keytab}" HTTP/localhost`);
  const kinit = (name: string): Record<string, string> => {
    const cache = `FILE:${join(folder, `tickets of ${encodeURIComponent(name)}`)}`;
    run('kinit', ['-c', cache, name], 'secret\n');
    return { ...env, KRB5CCNAME: cache };
  };
  return { keytab, env, kinit, admin, stop: await serve('krb5kdc', ['-n'], port, env) };
}
