// Installing and building a checkout, with nothing but Node and npm. Standard output is left to the caller.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const STAMP = join(ROOT, 'dist', '.built');

function run(command, args) {
  const { status, error } = spawnSync(command, args, { cwd: ROOT, stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  console.error(`shoal: "${[command, ...args].join(' ')}" failed${error ? `: ${error.message}` : ''}`);
  process.exit(1);
}

function readPackages(lockFile) {
  return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, 'utf8')).packages : {};
}

/** Compares the lock file with npm's own record of what is installed. */
export function isInstalled() {
  const installed = readPackages(join(ROOT, 'node_modules', '.package-lock.json'));
  return Object.entries(readPackages(join(ROOT, 'package-lock.json'))).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

export function install() {
  // The npm that called us passes its own flags down, and these would install nothing here.
  const inherited = ['--global=false', '--dry-run=false'];
  run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', ...inherited]);
}

/** Changes when any input of the build does. Asking tsc would take seconds. */
function fingerprint() {
  const sources = readdirSync(join(ROOT, 'packages'))
    .flatMap((name) => ['src', 'proto'].map((folder) => join(ROOT, 'packages', name, folder)))
    .concat(join(ROOT, 'bench'))
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((path) => !path.includes(join('protocol', 'generated')) && statSync(path).isFile());
  const others = [
    'package-lock.json',
    'tsconfig.json',
    'scripts/generate-protocol.js',
    'scripts/build-console.js',
  ];
  const hash = createHash('sha256');
  for (const path of [...others.map((name) => join(ROOT, name)), ...sources.sort()]) {
    hash.update(path).update(readFileSync(path));
  }
  return hash.digest('hex');
}

export function isBuilt() {
  return existsSync(STAMP) && readFileSync(STAMP, 'utf8') === fingerprint();
}

export function build() {
  const built = fingerprint();
  rmSync(STAMP, { force: true });
  run(process.execPath, ['scripts/generate-protocol.js']);
  run(process.execPath, ['node_modules/typescript/bin/tsc']);
  run(process.execPath, ['scripts/build-console.js']);
  writeFileSync(STAMP, built);
}
