import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

// The package resolves itself by name, which holds in source and in dist/ alike.
const require = createRequire(import.meta.url);

export const VERSION = (require('shoal/package.json') as { version: string }).version;
export const EXECUTABLE = join(dirname(require.resolve('shoal/package.json')), 'bin', 'shoal');
