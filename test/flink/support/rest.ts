import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../../support/cluster-state.ts';

const JOB_TIMEOUT_MS = 240_000;
const POLL_MS = 400;

export interface Vertex {
  readonly id: string;
  readonly name: string;
  readonly status: string;
  readonly tasks: Record<'FINISHED' | 'RUNNING', number>;
  readonly metrics: Record<'read-bytes' | 'write-bytes', number>;
}

export interface JobDetails {
  readonly state: string;
  readonly duration: number;
  readonly vertices: Vertex[];
}

interface ExecutionResult {
  readonly 'job-execution-result'?: { 'failure-cause'?: { 'stack-trace': string } };
}

/** A Flink cluster, as its REST API shows it. */
export class Rest {
  readonly port: number;

  constructor(port: number) {
    this.port = port;
  }

  async get<T>(path: string, method = 'GET'): Promise<T> {
    const response = await fetch(`http://127.0.0.1:${this.port}${path}`, {
      method,
      // A kept connection would not outlive the JobManager.
      headers: { connection: 'close' },
      signal: AbortSignal.timeout(60_000),
    });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return (await response.json()) as T;
  }

  job(id: string): Promise<JobDetails> {
    return this.get(`/jobs/${id}`);
  }

  async ended(id: string): Promise<JobDetails> {
    const obstacle = async (): Promise<string | false> => {
      // Frequent requests would take CPU from the job.
      await sleep(POLL_MS);
      return this.job(id).then(({ state }) => !/FINISHED|FAILED|CANCELED/.test(state) && state, String);
    };
    await waitFor(`job ${id} to end`, obstacle, JOB_TIMEOUT_MS);
    return this.job(id);
  }

  /** Throws the job's failure, with the innermost cause as the first line. */
  async finished(id: string): Promise<JobDetails> {
    const details = await this.ended(id);
    if (details.state === 'FINISHED') return details;
    const result = await this.get<ExecutionResult>(`/jobs/${id}/execution-result`);
    const trace = result['job-execution-result']?.['failure-cause']?.['stack-trace'] ?? details.state;
    throw new Error(`${trace.match(/^Caused by: .*/gm)?.at(-1) ?? ''}\n${trace}`.trim());
  }

  /** The stack trace of each failure that led to a restart or to the end, the latest first. */
  async failures(id: string): Promise<string[]> {
    const { exceptionHistory } = await this.get<{ exceptionHistory: { entries: { stacktrace: string }[] } }>(
      `/jobs/${id}/exceptions`,
    );
    return exceptionHistory.entries.map(({ stacktrace }) => stacktrace);
  }

  async cancel(id: string): Promise<void> {
    await this.get(`/jobs/${id}`, 'PATCH');
  }

  async networkBuffersInUse(): Promise<number | undefined> {
    const [metric] = await this.get<{ sum: number }[]>(
      '/taskmanagers/metrics?get=Status.Shuffle.Netty.UsedMemorySegments',
    );
    return metric?.sum;
  }
}
