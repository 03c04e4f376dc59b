import { describe } from 'vitest';
import { sharedYarn } from '../support/fixture.ts';
import { FULL, HADOOP_VERSIONS } from '../support/libraries.ts';
import { exampleTests } from './examples.ts';
import { fallbackTests } from './fallback.ts';
import { faultTests } from './faults.ts';
import { securityTests } from './security.ts';

// The suites are in one file's run so that they can share a YARN cluster, which is slow to start.
describe.each(HADOOP_VERSIONS)('MapReduce %s', (version) => {
  const yarn = sharedYarn(version);
  describe('examples', () => exampleTests(yarn));
  describe.runIf(FULL)('faults', () => faultTests(yarn));
  describe.runIf(FULL)('fall-back', () => fallbackTests(yarn));
  describe.runIf(FULL)('security', () => securityTests(yarn));
});
