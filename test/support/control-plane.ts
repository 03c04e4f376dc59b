// A real API server, controller manager and scheduler of Kubernetes, in a network namespace.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { background, run } from './command.ts';
import type { Namespace } from './namespaces.ts';

const TOKEN = 'admin-token';
/** The nodes have no kubelet to keep them alive, so the controller that would notice is left out. */
const CONTROLLERS =
  'statefulset,disruption,garbagecollector,namespace,serviceaccount,persistentvolume-binder,horizontalpodautoscaling';

export class ControlPlane {
  readonly address: string;
  readonly port = 6443;
  readonly #folder: string;

  private constructor(folder: string, address: string) {
    this.#folder = folder;
    this.address = address;
  }

  static async start(folder: string, { wrapper, address }: Namespace): Promise<ControlPlane> {
    const plane = new ControlPlane(folder, address);
    const start = (command: string) =>
      background(wrapper[0]!, [...wrapper.slice(1), ...command.split(/\s+/)], {
        cwd: folder,
        env: { NO_PROXY: '*' },
      });
    execFileSync('openssl', ['genrsa', '-out', join(folder, 'signing.key'), '2048'], { stdio: 'pipe' });
    writeFileSync(join(folder, 'tokens.csv'), `${TOKEN},admin,1,system:masters\n`);
    start('etcd --data-dir etcd');
    start(`kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=. --advertise-address=${address}
      --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=198.19.255.0/24
      --disable-admission-plugins=TaintNodesByCondition --service-account-issuer=test
      --service-account-key-file=signing.key --service-account-signing-key-file=signing.key`);
    const cluster = { server: `https://${address}:${plane.port}`, 'certificate-authority': 'apiserver.crt' };
    const settings = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'test',
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user: { token: TOKEN } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    };
    writeFileSync(join(folder, 'kubeconfig'), JSON.stringify(settings), { mode: 0o600 });
    await expect
      .poll(() => plane.tool('kubectl', 'get', '--raw', '/readyz'), { timeout: 120_000, interval: 1000 })
      .toBe('ok');
    const alone = '--kubeconfig=kubeconfig --leader-elect=false --secure-port=0';
    start(`kube-scheduler ${alone}`);
    start(
      `kube-controller-manager ${alone} --controllers=${CONTROLLERS} --horizontal-pod-autoscaler-sync-period=1s`,
    );
    return plane;
  }

  get certificate(): string {
    return readFileSync(join(this.#folder, 'apiserver.crt'), 'utf8');
  }

  /** Runs kubectl or helm against it. */
  async tool(program: string, ...args: string[]): Promise<string> {
    const env = { KUBECONFIG: join(this.#folder, 'kubeconfig'), HOME: this.#folder, NO_PROXY: this.address };
    const outcome = await run(program, args, { env, timeoutMs: 180_000 });
    if (outcome.code !== 0) throw new Error(`${program} failed: ${outcome.stderr}`);
    return outcome.stdout;
  }

  async call<T>(path: string, method = 'GET', body?: object): Promise<T> {
    const type = method === 'PATCH' ? 'application/strategic-merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': type };
    const { address: host, port, certificate: ca } = this;
    const sent = request({ host, port, path, method, headers, ca }).end(JSON.stringify(body));
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const answer = await text(response);
    if (response.statusCode! >= 300) throw new Error(`${method} ${path}: ${answer}`);
    return JSON.parse(answer) as T;
  }
}
