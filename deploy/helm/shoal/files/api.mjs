import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const TRIES = 3;
const ANSWER_MS = 3000;
const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;

export const ofAccount = (name) => readFileSync(`${ACCOUNT}/${name}`, 'utf8');

/** Gives an object of the API server's, or undefined if it is gone or this pod may not read it. */
export async function read(path) {
  for (let tries = 1; ; tries++) {
    try {
      const headers = { authorization: `Bearer ${ofAccount('token')}` };
      const signal = AbortSignal.timeout(ANSWER_MS);
      const [response] = await once(
        get({ host, port, path, headers, signal, ca: ofAccount('ca.crt') }),
        'response',
      );
      const body = await json(response);
      if ([401, 403, 404].includes(response.statusCode)) return undefined;
      if (response.statusCode !== 200) throw new Error(body.message);
      return body;
    } catch (cause) {
      if (tries === TRIES) throw new Error(`cannot read ${path}: ${cause.message}`, { cause });
      await sleep(1000);
    }
  }
}
