import { isIP } from 'node:net';
import {
  AndFilter,
  Client,
  EqualityFilter,
  type Entry,
  type Filter,
  FilterParser,
  OrFilter,
  ResultCodeError,
} from 'ldapts';
import { messageOf, ShoalError } from '#common/errors';
import { MAX_USER_BYTES } from '#common/protocol/limits';
import { systemClock } from '#common/runtime/clock';
import { ignore, within } from '#common/runtime/waiting';
import { unauthenticated } from '#common/security/keyring';
import type { Settings } from '#common/settings/keys';
import { isLocal } from '#common/settings/sign-in-keys';
import { Guesses } from './guesses.ts';
import { PROVIDER_MS, providerDown } from './provider-fetch.ts';
import type { Account } from './roles.ts';
import { settingFile } from './setting-file.ts';

const WRONG = 'the name or the password is wrong';
/** With these result codes, servers refuse a wrong password, or an account that is locked or has none. */
const REFUSALS = [19, 48, 49, 53];
const TRIES_PER_ACCOUNT = 5;
const TRIES_IN_ALL = 300;

interface Person {
  readonly dn: string;
  readonly name: string;
}

/** An LDAP server. Filters are built as objects, and names of entries come from the server, so no input is parsed. */
export class Directory {
  readonly #settings: Settings;
  readonly #url: URL;
  readonly #userFilter: Filter;
  readonly #authorities: () => string | undefined;
  readonly #password: () => string | undefined;
  readonly #ofAccount = new Guesses(TRIES_PER_ACCOUNT, 'with this name');
  readonly #ofAll = new Guesses(TRIES_IN_ALL, 'with passwords');

  constructor(settings: Settings, url: string) {
    this.#settings = settings;
    this.#url = new URL(url);
    this.#authorities = settingFile(settings, 'auth.ldap.ca.file');
    this.#password = settingFile(settings, 'auth.ldap.bind.password.file');
    try {
      this.#userFilter = FilterParser.parseString(settings['auth.ldap.user.filter']);
    } catch (cause) {
      throw new ShoalError('INVALID_CONFIG', `rss.auth.ldap.user.filter is no filter: ${messageOf(cause)}`);
    }
  }

  /** `found` hears whose account it is before the password is tried. */
  async authenticate(typed: string, password: string, found: (name: string) => void): Promise<Account> {
    const name = typed.trim();
    // A server takes a bind with no password for an anonymous one, and reports success.
    if (name === '' || password === '') throw unauthenticated('a name and a password are both needed');
    if (Buffer.byteLength(name) > MAX_USER_BYTES || /\p{Cc}/u.test(name) || password.includes('\0'))
      throw unauthenticated(WRONG);
    const check = async (client: Client): Promise<Account> => {
      const person = await this.#find(client, name);
      // The server may take many spellings for one name, so tries are counted for the entry.
      return this.#ofAccount.attempt(person?.dn ?? name.toLowerCase(), async () => {
        if (!person) throw unauthenticated(WRONG);
        found(person.name);
        const groups = await this.#groups(client, person);
        await client.bind(person.dn, password).catch((error: unknown) => {
          throw error instanceof ResultCodeError && REFUSALS.includes(error.code)
            ? unauthenticated(WRONG)
            : error;
        });
        return { source: 'ldap', name: person.name, groups };
      });
    };
    return this.#ofAll.attempt('', () => this.#connected(check));
  }

  /** Kerberos tells apart names that a directory takes for the same, so only the entry's own spelling counts. */
  groupsOf(name: string): Promise<string[]> {
    return this.#connected(async (client) => {
      const person = await this.#find(client, name);
      return person?.name === name ? this.#groups(client, person) : [];
    });
  }

  async #find(client: Client, value: string): Promise<Person | undefined> {
    const attribute = this.#settings['auth.ldap.user.attribute'];
    const filter = new AndFilter({ filters: [this.#userFilter, new EqualityFilter({ attribute, value })] });
    const base = this.#settings['auth.ldap.user.base']!;
    const [entry, other] = (await client.search(base, { filter, attributes: [attribute] })).searchEntries;
    // An entry with several names is one account, whichever was typed.
    const name = entry && !other ? valuesOf(entry).sort()[0] : undefined;
    return name === undefined ? undefined : { dn: entry!.dn, name };
  }

  async #groups(client: Client, { dn, name }: Person): Promise<string[]> {
    const base = this.#settings['auth.ldap.group.base'];
    if (base === undefined) return [];
    const filters = Object.entries({ member: dn, uniqueMember: dn, memberUid: name }).map(
      ([attribute, value]) => new EqualityFilter({ attribute, value }),
    );
    const found = await client.search(base, { filter: new OrFilter({ filters }), attributes: ['cn'] });
    return found.searchEntries.flatMap(valuesOf);
  }

  async #connected<T>(use: (client: Client) => Promise<T>): Promise<T> {
    const { protocol, href, hostname } = this.#url;
    const host = hostname.replace(/^\[|\]$/g, '');
    const tlsOptions = { ca: this.#authorities(), host, servername: isIP(host) ? undefined : host };
    const isSecure = protocol === 'ldaps:';
    const limits = { timeout: PROVIDER_MS, connectTimeout: PROVIDER_MS };
    const client = new Client({ url: href, ...limits, ...(isSecure && { tlsOptions }) });
    const talk = async (): Promise<T> => {
      if (!isSecure && (this.#settings['auth.ldap.startTls'] ?? !isLocal(this.#url)))
        await client.startTLS(tlsOptions);
      const searcher = this.#settings['auth.ldap.bind.dn'];
      if (searcher) await client.bind(searcher, this.#password());
      return use(client);
    };
    const server = `the LDAP server at ${href}`;
    try {
      return await within(systemClock, 2 * PROVIDER_MS, server, talk());
    } catch (error) {
      if (error instanceof ShoalError) throw error;
      if (!(error instanceof ResultCodeError)) throw providerDown(server, error);
      const advice = 'check the rss.auth.ldap settings';
      throw new ShoalError('INVALID_CONFIG', `${server} refuses the master (${error.name}): ${advice}`);
    } finally {
      client.unbind().catch(ignore);
    }
  }
}

/** The server spells the one attribute that was asked for in its own way. */
function valuesOf(entry: Entry): string[] {
  return Object.entries(entry).flatMap(([key, values]) => (key === 'dn' ? [] : [values].flat().map(String)));
}
