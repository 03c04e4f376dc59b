// Stands in for the kubelets of a control plane: it runs its pods from the image, probes them, and ends them.
import { chownSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, vi } from 'vitest';
import { isAlive, type Outcome } from './command.ts';
import type { ControlPlane } from './control-plane.ts';
import type { Container, Image } from './image.ts';
import type { Namespace } from './namespaces.ts';

export const CORE = '/api/v1/namespaces/default';
const POLL_MS = 300;

interface ContainerSpec {
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: { fieldRef: { fieldPath: string } } }[];
  volumeMounts: { name: string; mountPath: string; readOnly?: boolean }[];
  securityContext: { runAsUser?: number };
  readinessProbe: { httpGet?: { path: string }; exec?: { command: string[] } };
  ports: { name: string; containerPort: number }[];
  lifecycle?: { preStop: { exec: { command: string[] } } };
}

interface Volume {
  name: string;
  configMap?: { name: string };
  secret?: { secretName: string };
  hostPath?: { path: string };
  persistentVolumeClaim?: { claimName: string };
  projected?: object;
}

interface PodObject {
  metadata: { name: string; uid: string; labels: Record<string, string>; deletionTimestamp?: string };
  spec: {
    nodeName?: string;
    serviceAccountName: string;
    volumes: Volume[];
    initContainers: ContainerSpec[];
    containers: [ContainerSpec];
  };
}

export interface Pod {
  readonly name: string;
  readonly node: string;
  readonly network: Namespace;
  ready: boolean;
  exec(command: string[]): Promise<Outcome>;
  /** Runs its hook, and then sends SIGTERM. */
  stop(): Promise<void>;
}

interface KubeletParts {
  readonly plane: ControlPlane;
  readonly image: Image;
  readonly folder: string;
  /** A pod's network, and the address in it that the pod is told. */
  readonly place: (pod: string) => { network: Namespace; address: string };
}

export class Kubelet {
  readonly pods = new Map<string, Pod>();
  /** For each worker that has ended: its name, its exit code, and what its hook said. */
  readonly stops: string[] = [];
  readonly #parts: KubeletParts;
  readonly #deleted = new Set<string>();
  #over = false;

  constructor(parts: KubeletParts) {
    this.#parts = parts;
  }

  /** Registers a node in each zone, with volumes for claims, and runs pods until the test ends. */
  async start(zones: string[]): Promise<void> {
    const { plane } = this.#parts;
    // The scheduler then binds the claims itself. It can miss another's binding, and retries only minutes later.
    await plane.call('/apis/storage.k8s.io/v1/storageclasses', 'POST', {
      metadata: { name: 'local', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
      provisioner: 'kubernetes.io/no-provisioner',
      volumeBindingMode: 'WaitForFirstConsumer',
    });
    for (const [index, zone] of zones.entries()) {
      const name = `node-${index}`;
      const labels = { 'kubernetes.io/hostname': name, 'topology.kubernetes.io/zone': zone };
      const status = { capacity: { cpu: '8', memory: '16Gi', pods: '10' } };
      await plane.call('/api/v1/nodes', 'POST', { metadata: { name, labels }, status });
      const spec = {
        capacity: { storage: '1Ti' },
        storageClassName: 'local',
        accessModes: ['ReadWriteOnce'],
        hostPath: { path: '/unused' },
      };
      for (const disk of ['a', 'b'])
        await plane.call('/api/v1/persistentvolumes', 'POST', {
          metadata: { name: `${name}-${disk}` },
          spec,
        });
    }
    onTestFinished(() => void (this.#over = true));
    this.#unlessOver(this.#watch());
  }

  /** The end of a test kills the processes, which is no failure. */
  #unlessOver(work: Promise<void>): void {
    void work.catch((error: unknown) => {
      if (!this.#over) throw error;
    });
  }

  async #watch(): Promise<void> {
    for (const seen = new Set<string>(); !this.#over; await sleep(POLL_MS)) {
      const { items } = await this.#parts.plane.call<{ items: PodObject[] }>(`${CORE}/pods`);
      for (const pod of items.filter(({ spec }) => spec.nodeName)) {
        const { uid, deletionTimestamp } = pod.metadata;
        if (deletionTimestamp) this.#deleted.add(uid);
        if (!seen.has(uid)) this.#unlessOver(this.#run(pod));
        seen.add(uid);
      }
    }
  }

  async #run(object: PodObject): Promise<void> {
    const { plane, image, place } = this.#parts;
    const { metadata, spec } = object;
    const { name, uid } = metadata;
    const { network, address } = place(name);
    const commandOf = ({ command = image.entrypoint, args = [] }: ContainerSpec) => [...command, ...args];
    for (const init of spec.initContainers)
      expect(await image.run(await this.#container(object, init), commandOf(init))).toMatchObject({
        code: 0,
      });
    const [main] = spec.containers;
    const container = await this.#container(object, main);
    const running = image.start(container, commandOf(main));
    const first = await vi.waitUntil(running.first, 30_000);
    let stopping: Promise<void> | undefined;
    const stop = async (): Promise<void> => {
      const hook = main.lifecycle && (await pod.exec(main.lifecycle.preStop.exec.command));
      if (isAlive(first)) process.kill(first, 'SIGTERM');
      const code = await running.exited;
      if (hook) this.stops.push(`${name} ${String(code)} ${hook.stdout}${hook.stderr}`.trim());
    };
    const pod: Pod = {
      name,
      network,
      node: spec.nodeName!,
      ready: false,
      exec: (command) => image.run({ ...container, beside: first }, command),
      stop: () => (stopping ??= stop()),
    };
    this.pods.set(name, pod);

    const { httpGet, exec } = main.readinessProbe;
    const url = `http://${address}:${main.ports.find((port) => port.name === 'http')!.containerPort}`;
    const probe = async (): Promise<boolean> =>
      exec ? (await pod.exec(exec.command)).code === 0 : (await fetch(url + httpGet!.path)).ok;
    for (; !this.#deleted.has(uid) && !this.#over; await sleep(POLL_MS)) {
      if (pod.ready || !(await probe().catch(() => false))) continue;
      // The early time spares the test the wait for minReadySeconds.
      const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' }];
      await plane.call(`${CORE}/pods/${name}/status`, 'PATCH', { status: { phase: 'Running', conditions } });
      pod.ready = true;
    }
    if (this.#over) return;
    pod.ready = false;
    await pod.stop();
    this.pods.delete(name);
    await plane.call(`${CORE}/pods/${name}?gracePeriodSeconds=0`, 'DELETE');
  }

  async #container(pod: PodObject, spec: ContainerSpec): Promise<Container> {
    const { plane, place } = this.#parts;
    const { network, address } = place(pod.metadata.name);
    const fields: Record<string, string | undefined> = {
      'metadata.name': pod.metadata.name,
      'spec.nodeName': pod.spec.nodeName,
      'status.podIP': address,
      'status.podIPs': address,
      "metadata.labels['topology.kubernetes.io/zone']": pod.metadata.labels['topology.kubernetes.io/zone'],
    };
    const env: Record<string, string> = {
      KUBERNETES_SERVICE_HOST: plane.address,
      KUBERNETES_SERVICE_PORT: String(plane.port),
    };
    for (const { name, value, valueFrom } of spec.env ?? [])
      env[name] = value ?? fields[valueFrom!.fieldRef.fieldPath] ?? '';
    const mounts = [];
    for (const { name, mountPath: target, readOnly } of spec.volumeMounts) {
      const source = await this.#volume(
        pod,
        pod.spec.volumes.find((one) => one.name === name)!,
      );
      mounts.push({ source, target, readOnly });
    }
    return { network, mounts, env, user: String(spec.securityContext.runAsUser ?? 1000) };
  }

  /** A claim lasts, a host's path lasts on its node, and all else goes with the pod. */
  async #volume({ metadata, spec }: PodObject, volume: Volume): Promise<string> {
    const { plane, folder } = this.#parts;
    const { name, hostPath, persistentVolumeClaim, configMap, secret, projected } = volume;
    const own = persistentVolumeClaim?.claimName ?? join(metadata.uid, name);
    const path = join(folder, hostPath ? spec.nodeName! + hostPath.path : own);
    if (!mkdirSync(path, { recursive: true }) || hostPath) return path;
    chownSync(path, 1000, 1000);
    const source = configMap ? `configmaps/${configMap.name}` : secret && `secrets/${secret.secretName}`;
    let files = source ? (await plane.call<{ data: Record<string, string> }>(`${CORE}/${source}`)).data : {};
    if (projected) {
      const tokens = `${CORE}/serviceaccounts/${spec.serviceAccountName}/token`;
      const { status } = await plane.call<{ status: { token: string } }>(tokens, 'POST', {});
      files = { token: status.token, namespace: 'default', 'ca.crt': plane.certificate };
    }
    for (const [file, text] of Object.entries(files))
      writeFileSync(join(path, file), text, secret && 'base64');
    return path;
  }
}
