const DISK_GRACE_MS = 5000;
const POLL_MS = 20;

/**
 * Ends the process whatever is still open. `process.exit` joins libuv's threads, and so would wait
 * for ever on one that a hung disk holds: then only a signal gets out.
 */
export function exitSoon(waitedMs = 0): void {
  setTimeout(() => {
    if (!process.getActiveResourcesInfo().some((kind) => kind.startsWith('FSReq'))) process.exit();
    if (waitedMs < DISK_GRACE_MS) return exitSoon(waitedMs + POLL_MS);
    console.error('shoal: a disk operation has not returned, so the process is killing itself');
    process.kill(process.pid, 'SIGKILL');
  }, POLL_MS);
}
