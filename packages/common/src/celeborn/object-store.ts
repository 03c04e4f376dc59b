import { isOff, items } from './values.ts';
import { type Dropped, type Neighbours, notNeeded, unsupported } from './verdict.ts';

// An address may hold a password, so none is called malformed here: that refusal would quote it.

/** Gives the verdict on each of the S3 keys of a cluster that does not use S3. */
export function withoutS3(neighbour: Neighbours): Dropped | undefined {
  if (!items(neighbour('storage.availableTypes') ?? '').includes('S3'))
    return notNeeded('celeborn.storage.availableTypes does not have S3');
  return neighbour('storage.s3.dir') ? undefined : notNeeded('celeborn.storage.s3.dir is not set');
}

export function bucketAddress(text: string): string | Dropped {
  const place = /^s3a?:\/\/([\w.-]+(?:\/[^@?]*?)?)\/*$/i.exec(text)?.[1];
  return place
    ? `s3://${place}`
    : unsupported('it is not a plain s3a://BUCKET/PREFIX: set rss.storage.remote, with no key in it');
}

/** Hadoop takes a bare host, and a key of its own for the scheme. */
export function endpoint(text: string, neighbour: Neighbours): string | Dropped {
  const [, scheme, server] =
    /^(https?:\/\/)?((?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?(?:\/[\w./-]*)?)$/i.exec(text) ?? [];
  if (!server)
    return unsupported('it is not a plain host or URL: set rss.storage.remote.endpoint, with no key in it');
  return (
    (scheme ?? (isOff(neighbour('hadoop.fs.s3a.connection.ssl.enabled')) ? 'http://' : 'https://')) + server
  );
}
