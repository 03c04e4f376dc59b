// A worker's preStop hook. If its StatefulSet has shrunk past it, its data moves to the others before it stops.
// In any other stop it keeps its volumes and comes back, so nothing need move.
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const TRIES = 5;
const PAUSE_MS = 5000;
const { POD_NAME, POD_IP, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
// Kubernetes ends the hook and the worker together at about this time.
const deadline = Date.now() + 1000 * Number(process.argv[2] ?? 3600);
const [, statefulSet, ordinal] = /^(.*)-(\d+)$/.exec(POD_NAME);

async function askReplicas() {
  const [ca, token, namespace] = ['ca.crt', 'token', 'namespace'].map((name) =>
    readFileSync(`${ACCOUNT}/${name}`, 'utf8'),
  );
  const path = `/apis/apps/v1/namespaces/${namespace}/statefulsets/${statefulSet}/scale`;
  const headers = { authorization: `Bearer ${token}` };
  const [response] = await once(
    get({ host, port, path, ca, headers, signal: AbortSignal.timeout(5000) }),
    'response',
  );
  const body = await json(response);
  // An uninstall takes away the StatefulSet and the right to read it.
  if ([401, 403, 404].includes(response.statusCode)) return 0;
  if (response.statusCode !== 200) throw new Error(body.message);
  return body.spec.replicas ?? 0;
}

async function isScaledAway() {
  for (let tries = 1; tries <= TRIES; tries++) {
    try {
      const replicas = await askReplicas();
      // With none left, there is nowhere to move to.
      return replicas > 0 && Number(ordinal) >= replicas;
    } catch (error) {
      console.error(`cannot read the scale of ${statefulSet}: ${error.message}`);
      await sleep(1000);
    }
  }
  // A needless move costs time, and a missed one may cost data.
  return true;
}

function decommission() {
  const token = execFileSync('shoal', ['token', '--user', POD_NAME, '--admin'], { encoding: 'utf8' });
  const env = { ...process.env, RSS_TOKEN: token };
  return spawnSync('shoal', ['decommission', POD_IP], { env, stdio: 'inherit' }).status === 0;
}

// The worker is stopped as soon as this hook ends, so a master that is away or a move that stalls must not end it.
while ((await isScaledAway()) && !decommission()) {
  if (Date.now() > deadline) process.exit(1);
  await sleep(PAUSE_MS);
}
