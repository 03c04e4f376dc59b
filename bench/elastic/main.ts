// `npm run bench:elastic`. It needs SeaweedFS's `weed` on the PATH, and runs where nothing else can be reached.
import { hasLoopbackOnly, rerunOnLoopbackOnly } from '../../test/support/namespaces.ts';

if (hasLoopbackOnly()) await import('./suite.ts');
else rerunOnLoopbackOnly();
