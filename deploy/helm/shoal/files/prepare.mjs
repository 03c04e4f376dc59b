// A pod's init container. It adds to the chart's settings those that are known only once the pod has a node.
import { readFileSync, writeFileSync } from 'node:fs';
import { read } from './api.mjs';

const ZONE_LABEL = 'topology.kubernetes.io/zone';
const { POD_IPS, NODE_NAME, POD_ZONE } = process.env;
const flags = process.argv.slice(2);

async function zone() {
  // From Kubernetes 1.35, a pod has its node's zone among its own labels.
  if (POD_ZONE || !flags.includes('--read-node')) return POD_ZONE;
  const node = await read(`/api/v1/nodes/${NODE_NAME}`);
  if (node) return node.metadata.labels?.[ZONE_LABEL];
  throw new Error(`may not read the zone of node ${NODE_NAME}: allow it, or set worker.zoneAsRack to false`);
}

const found = {
  'rss.host.id': NODE_NAME,
  'rss.worker.rack': await zone(),
  // A master's name may not resolve yet, and "kubectl port-forward" comes in by loopback. "::" takes IPv4 too, but
  // only on a kernel that has IPv6.
  'rss.bind.host': POD_IPS && (POD_IPS.includes(':') ? '::' : '0.0.0.0'),
};
const given = readFileSync(new URL('rss.yaml', import.meta.url), 'utf8');
const added = Object.entries(found)
  .filter(([key, value]) => value && !given.split('\n').some((line) => line.startsWith(`${key}:`)))
  .map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`);
writeFileSync('/etc/shoal/rss.yaml', added.join('') + given);
