import { ShoalError } from '#common/errors';

/** A variable that a script sets. Its value is undefined where only a run of the script could tell it. */
export interface Assignment {
  readonly name: string;
  readonly text: string;
  readonly value: string | undefined;
}

export interface ShellScript {
  /** The last assignment to each variable. */
  readonly assignments: readonly Assignment[];
  /** The lines on which other commands begin. */
  readonly commandLines: readonly number[];
}

interface Statement {
  readonly line: number;
  readonly words: string[];
  /** It follows `&&` or `||`. */
  readonly isChained: boolean;
}

const SUBSTITUTION = /\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|`[^`]*`|\$\{[^}]*\}/.source;
const DOUBLE_QUOTED = `"(?:${SUBSTITUTION}|\\\\[^]|\\$(?![({])|[^"\\\\$\`])*"`;
const WORD = `(?:'[^']*'|${DOUBLE_QUOTED}|${SUBSTITUTION}|\\\\[^]|[^\\s;&|'"\\\\])+`;
const TOKEN = new RegExp(
  `[^\\S\\n]+|\\\\\\n|#.*|(?<end>&&|\\|\\||[\\n;&|])|(?<word>${WORD})|(?<stray>[^])`,
  'g',
);
const HERE_DOCUMENT = /^([^#\n]*<<-?\s*['"]?(\w+)['"]?.*\n)([^]*?^\s*\2$)/gm;
const OPENS = /^(if|case|for|while|until|\(|.*\(\)\{)$/;
const CLOSES = /^(fi|esac|done|\}|\))$/;
const KEYWORD = /^(then|else|do|export|readonly|declare|-x|\{|[^=]*\))$/;

function* statementsOf(script: string, file: string): Generator<Statement> {
  const text = script
    .replace(/\r\n?/g, '\n')
    .replace(HERE_DOCUMENT, (_, head: string, __, body: string) => head + body.replace(/.+/g, ''));
  let line = 1;
  let statement: Statement = { line, words: [], isChained: false };
  for (const token of `${text}\n`.matchAll(TOKEN)) {
    const { end, word, stray } = token.groups!;
    if (stray) throw new ShoalError('INVALID_CONFIG', `${file}, line ${line}: a ${stray} is never closed`);
    line += token[0].split('\n').length - 1;
    if (word) statement.words.push(word);
    if (!end) continue;
    const isEmpty = statement.words.length === 0;
    if (!isEmpty) yield statement;
    statement = { line, words: [], isChained: end.length === 2 || (isEmpty && statement.isChained) };
  }
}

/** Takes away the quotes, and fills in `$NAME`, `${NAME}` and `${NAME:-default}` from the earlier assignments. */
function expand(text: string, earlier: ReadonlyMap<string, Assignment>): string | undefined {
  let isQuoted = false;
  let value = '';
  for (let rest = text; rest;) {
    const pattern = isQuoted ? /^(?:\\([$`"\\\n])|[^])/ : /^(?:\\([^])|'([^']*)'|[^])/;
    const variable = /^\$(?:(\w+)|\{(\w+)(?::?[-=]([^}]*))?\})/.exec(rest);
    const [piece, escaped, literal] = pattern.exec(rest)!;
    rest = rest.slice((variable?.[0] ?? piece).length);
    if (variable) {
      const [, bare, braced, fallback] = variable;
      const known = earlier.get(bare ?? braced!);
      const filled = known || fallback === undefined ? known?.value : expand(fallback, earlier);
      if (filled === undefined) return undefined;
      value += filled;
    } else if (/^[$`]$/.test(piece) || (!isQuoted && /^[~()<>]$/.test(piece))) return undefined;
    else if (piece === '"') isQuoted = !isQuoted;
    else value += escaped?.replace('\n', '') ?? literal ?? piece;
  }
  return value;
}

/** Reads what a script would set, without running any of it. */
export function readShellScript(script: string, file: string): ShellScript {
  const assignments = new Map<string, Assignment>();
  const commandLines = new Set<number>();
  let depth = 0;
  for (const { line, words, isChained } of statementsOf(script, file)) {
    const start = words.findIndex((word) => !KEYWORD.test(word));
    const lead = start < 0 ? words : words.slice(0, start + 1);
    if (lead.some((word) => OPENS.test(word)) || words.includes('{')) depth++;
    if (CLOSES.test(words[0]!)) depth = Math.max(0, depth - 1);
    if (start < 0 || CLOSES.test(words[0]!)) continue;
    const operands = words.slice(start);
    const isExport = (word: string): boolean => words.includes('export') && /^\w+$/.test(word);
    if (!operands.every((word) => /^\w+\+?=/.test(word) || isExport(word))) {
      commandLines.add(line);
      if (operands[0] === 'unset') for (const name of operands.slice(1)) assignments.delete(name);
      continue;
    }
    for (const word of operands) {
      const [, name, adds, text = ''] = /^(\w+)(\+?)=([^]*)$/.exec(word) ?? [];
      if (!name) continue;
      const value =
        depth > 0 || isChained ? undefined : expand(adds ? `\${${name}:-}${text}` : text, assignments);
      assignments.set(name, { name, text, value });
    }
  }
  return { assignments: [...assignments.values()], commandLines: [...commandLines] };
}
