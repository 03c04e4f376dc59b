// Makes shoal-client-VERSION.tgz in the caller's folder: the SDK under its usual name, with only what it imports.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const FOLDERS = ['dist/packages/client/src', 'dist/packages/common/src'];
const NO_DAEMONS = `throw new Error('"shoal/local" runs daemons, which shoal-client lacks: install the whole shoal package');
export let startLocalCluster;
`;

function filesIn(folder, ending) {
  const names = readdirSync(join(ROOT, folder), { recursive: true });
  return names.filter((name) => name.endsWith(ending)).map((name) => `${folder}/${name}`);
}

// Task processes and threads start from files of their own, so each of the client's is an entry.
const { metafile } = await build({
  absWorkingDir: ROOT,
  entryPoints: filesIn(FOLDERS[0], '.js'),
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  metafile: true,
  write: false,
  outdir: 'unused',
  plugins: [
    {
      name: 'packages',
      setup: (on) =>
        on.onResolve({ filter: /^[@a-z]/ }, ({ kind }) =>
          kind === 'entry-point' ? undefined : { external: true },
        ),
    },
  ],
});
const imported = Object.values(metafile.inputs).flatMap(({ imports }) =>
  imports.map(({ path }) => `${path}/`),
);

const full = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const { name, version, description, license, type, engines } = full;
const manifest = {
  ...{ name, version, description, license, type, engines, private: true },
  exports: { '.': full.exports['.'].default, './local': './local.js', './package.json': './package.json' },
  imports: Object.fromEntries(['#client/*', '#common/*'].map((key) => [key, full.imports[key].default])),
  dependencies: Object.fromEntries(
    Object.entries(full.dependencies).filter(([wanted]) =>
      imported.some((path) => path.startsWith(`${wanted}/`)),
    ),
  ),
};

const stage = mkdtempSync(join(tmpdir(), 'shoal-client-'));
try {
  const types = FOLDERS.flatMap((folder) => filesIn(folder, '.d.ts'));
  for (const file of [...Object.keys(metafile.inputs), ...types, 'LICENSE', 'README.md'])
    cpSync(join(ROOT, file), join(stage, file));
  writeFileSync(join(stage, 'local.js'), NO_DAEMONS);
  writeFileSync(join(stage, 'package.json'), JSON.stringify(manifest, undefined, 2));
  execFileSync('npm', ['pack', '--silent'], { cwd: stage });
  const tarball = `shoal-client-${version}.tgz`;
  cpSync(join(stage, `${name}-${version}.tgz`), join(process.env.INIT_CWD ?? '.', tarball));
  console.log(tarball);
} finally {
  rmSync(stage, { recursive: true, force: true });
}
