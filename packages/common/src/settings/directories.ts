import { integer, itemsOf, oneOf, path, size, type ValueType } from './value-types.ts';

export type DiskKind = 'memory' | 'ssd' | 'hdd';

/** What an operator may say of one directory, under Celeborn's names. */
export interface DirectoryOptions {
  readonly disktype?: DiskKind;
  readonly capacity?: number;
  readonly flushthread?: number;
}

/** A list of paths. Those that were given options have them in `options`, which a structured clone keeps. */
export type Directories = readonly string[] & {
  readonly options?: Readonly<Record<string, DirectoryOptions>>;
};

/** Less would be taken up by the margins that a directory keeps. */
const capacity = size({ min: 8 * 2 ** 20 });

const OPTIONS = new Map<string, ValueType<unknown>>([
  ['disktype', oneOf<DiskKind>('ssd', 'hdd', 'memory')],
  [
    'capacity',
    {
      ...capacity,
      example: '100g',
      // Celeborn's default is 1PB, and no other size is ever that large.
      parse: (text) => capacity.parse(text.replace(/^(\d+)\s*p(i?b)?$/i, (_, count) => `${count * 1024}t`)),
    },
  ],
  ['flushthread', integer(1, 256)],
]);

/** A colon may be part of a name. Options begin where one comes before `name=`, or before what is meant as an option. */
const OPTIONS_START =
  /:(?=\s*(?:[\w.-]+\s*=|(?:disktype|capacity|flushthread|ssd|hdd|memory)\s*(?:[\s:]|$)))/i;
/** An option that is set off by anything but a colon would become part of a folder's name. */
const STRAY_OPTION = /(?:^|[\s;,])((?:disktype|capacity|flushthread)\s*=.*)/i;

interface Item {
  readonly name: string;
  readonly options: DirectoryOptions;
  readonly problem?: string;
}

function readItem(text: string): Item {
  const start = OPTIONS_START.exec(text)?.index ?? text.length;
  const name = text.slice(0, start).trim();
  const options: Record<string, unknown> = {};
  const refuse = (problem: string): Item => ({ name, options, problem });
  const stray = STRAY_OPTION.exec(name)?.[1];
  if (stray) return refuse(`"${stray}" must follow its directory after a colon`);
  for (const option of text.slice(start).split(':')) {
    if (!option.trim()) continue;
    const [typed = '', ...rest] = option.split('=').map((part) => part.trim());
    const [key, value] = [typed.toLowerCase(), rest.join('=')];
    const type = OPTIONS.get(key);
    if (!type)
      return refuse(`${name} has the option "${typed}", which is not disktype, capacity or flushthread`);
    if (key in options) return refuse(`${name} has ${key} twice`);
    options[key] = type.parse(value);
    if (options[key] === undefined)
      return refuse(
        `the ${key} of ${name} is "${value}": expected ${type.expected}, as in ${key}=${type.example}`,
      );
  }
  return { name, options };
}

/** Gives a directory as it is typed in the list. */
export function withOptions(directory: string, options: DirectoryOptions = {}): string {
  const typed = Object.entries(options).map(([key, value]) => `${key}=${OPTIONS.get(key)!.format(value)}`);
  return [directory, ...typed].join(':');
}

export const directories: ValueType<Directories> = {
  expected: 'directories with commas between them, each with any of :disktype=, :capacity= and :flushthread=',
  example: '/mnt/disk1:disktype=ssd:capacity=100g,/mnt/disk2',
  parse(text) {
    const paths: string[] = [];
    const stated: Record<string, DirectoryOptions> = {};
    for (const { name, options, problem } of itemsOf(text).map(readItem)) {
      const directory = path.parse(name);
      if (problem !== undefined || !directory) return undefined;
      paths.push(directory);
      if (Object.keys(options).length > 0) stated[directory] = options;
    }
    if (paths.length === 0) return undefined;
    return Object.keys(stated).length > 0 ? Object.assign(paths, { options: stated }) : paths;
  },
  format: (list) => list.map((directory) => withOptions(directory, list.options?.[directory])).join(','),
  misreading: (text) =>
    itemsOf(text)
      .map(readItem)
      .map(({ name, problem }) => problem ?? path.misreading!(name))
      .find(Boolean),
};
