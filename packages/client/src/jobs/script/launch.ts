// How this process was started. It is noted when the SDK loads, before the script can change any of it.

export const TASK_VARIABLE = 'SHOAL_TASK_PROCESS';

export const IS_TASK_PROCESS = process.env[TASK_VARIABLE] !== undefined && process.send !== undefined;
// The script's own children are no task processes.
delete process.env[TASK_VARIABLE];

export const [SCRIPT, ...SCRIPT_ARGS] = process.argv.slice(1);

export const START_DIRECTORY = currentDirectory();

/** The directory may have been removed, which must not keep the SDK from loading. */
function currentDirectory(): string | undefined {
  try {
    return process.cwd();
  } catch {
    return undefined;
  }
}
