// The keys of the master's store. Each record sorts after those that it refers to, so one pass loads them.
// Only ids and digests that Shoal made appear in keys.

/** A store has format 1 until it holds something that the last release lacks, so that a group can be upgraded master by master. */
export const FIRST_FORMAT = 1;
export const STATE_FORMAT = 2;
export const RUN_SUFFIX = '/run';

const pad = (value: number): string => String(value).padStart(10, '0');

export const keys = {
  state: '0-state',
  worker: (worker: string): string => `1-worker/${worker}`,
  application: (application: string): string => `2-application/${application}`,
  shuffle: (shuffle: string): string => `3-shuffle/${shuffle}`,
  location: (shuffle: string, range: number, epoch: number): string =>
    `4-location/${shuffle}/${pad(range)}/${pad(epoch)}`,
  winner: (shuffle: string, index: number): string => `5-winner/${shuffle}/${pad(index)}`,
  quota: (digest: string): string => `6-quota/${digest}`,
  revocation: (tokenId: string): string => `9-revocation/${tokenId}`,
};
