import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

// The package resolves itself by name, which holds in source and in dist/ alike.
const require = createRequire(import.meta.url);

export const VERSION = (require('shoal/package.json') as { version: string }).version;
export const INSTALLATION = dirname(require.resolve('shoal/package.json'));
export const EXECUTABLE = join(INSTALLATION, 'bin', 'shoal');
