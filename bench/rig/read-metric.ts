import type { DaemonProcess } from '#daemon/local/daemon-process';

/** The sum of a metric's series that have these labels. A name that the daemon does not export is an error. */
export async function readMetric(
  daemon: DaemonProcess,
  name: string,
  labels: Record<string, string> = {},
): Promise<number> {
  const body = await (
    await fetch(`${daemon.httpUrl}/metrics`, { signal: AbortSignal.timeout(60_000) })
  ).text();
  const family = name.replace(/_(count|sum|bucket)$/, '');
  if (![name, family].some((type) => body.includes(`# TYPE ${type} `))) {
    throw new Error(`the ${daemon.role} has no metric ${name}`);
  }
  return body
    .split('\n')
    .filter((line) => line.startsWith(`${name} `) || line.startsWith(`${name}{`))
    .filter((line) => Object.entries(labels).every(([label, value]) => line.includes(`${label}="${value}"`)))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}
