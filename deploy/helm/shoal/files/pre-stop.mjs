// A worker's preStop hook. The SIGTERM that follows it cannot say whether the worker will be back, so this does.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { ofAccount, read } from './api.mjs';

const [QUICK, FOR_GOOD] = ['SIGINT', 'SIGUSR2'];
const START_MS = 10_000;
/** It comes out of the 270 s by which the grace period exceeds the worker's deadline. */
const MASTERS_MS = 120_000;
const { POD_NAME } = process.env;
const [, setName, ordinal] = /^(.*)-(\d+)$/.exec(POD_NAME);

async function choose() {
  const inNamespace = `namespaces/${ofAccount('namespace')}`;
  const [namespace, set, pod] = await Promise.all([
    read(`/api/v1/${inNamespace}`),
    read(`/apis/apps/v1/${inNamespace}/statefulsets/${setName}`),
    read(`/api/v1/${inNamespace}/pods/${POD_NAME}`),
  ]);
  // An uninstall takes away the StatefulSet and the right to read it.
  if (!set || set.metadata.deletionTimestamp || namespace?.metadata.deletionTimestamp)
    return [QUICK, 'Shoal is being uninstalled'];
  if (Number(ordinal) >= set.spec.replicas) return [FOR_GOOD, 'the workers are scaled down'];
  if (process.argv.includes('--disks-stay-behind'))
    return [FOR_GOOD, 'the next pod may not have these disks'];
  if (!pod) return [FOR_GOOD, 'the pod cannot be read'];
  // A kubelet whose node shuts down or runs short says so only after the pod has ended.
  if (!pod.metadata.deletionTimestamp) return [FOR_GOOD, 'the kubelet is ending the pod'];
  const disruption = pod.status.conditions?.find(
    ({ type, status }) => type === 'DisruptionTarget' && status === 'True',
  );
  return disruption ? [FOR_GOOD, disruption.reason] : [QUICK, 'the next pod gets the same volumes'];
}

/** Process 1 never sees a signal that comes before its handler, as when the worker has only just been started. */
function isListening() {
  const [, mask] = /^SigCgt:\s*(\w+)/m.exec(readFileSync('/proc/1/status', 'utf8'));
  return BigInt(`0x${mask}`) & (1n << BigInt(constants.signals[FOR_GOOD] - 1));
}

const hasMaster = () => spawnSync('shoal', ['health', 'worker'], { timeout: 10_000 }).status === 0;

const began = Date.now();
while (!isListening() && Date.now() - began < START_MS) await sleep(100);
for (; ; await sleep(2000)) {
  // A needless move costs time, and a missed one may cost data.
  const [signal, reason] = await choose().catch((error) => [FOR_GOOD, error.message]);
  // A worker soon gives up on masters that are away, and one upgrade may restart them and remove it.
  if (signal === FOR_GOOD && Date.now() - began < MASTERS_MS && !hasMaster()) continue;
  console.log(`${signal}: ${reason}`);
  process.kill(1, signal);
  break;
}
