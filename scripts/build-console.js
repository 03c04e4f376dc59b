// Bundles the web console into dist/console, so that a master serves it with no outside assets.
import { readFileSync } from 'node:fs';
import { buildSync } from 'esbuild';

const licences = ['preact', 'uplot'].map(
  (name) => `${name}: ${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}`,
);

buildSync({
  entryPoints: ['console.tsx', 'index.html', 'icon.svg'].map((name) => `packages/console/src/${name}`),
  outdir: 'dist/console',
  loader: { '.html': 'copy', '.svg': 'copy' },
  footer: { js: `/*\n${licences.join('\n')}*/` },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
});
