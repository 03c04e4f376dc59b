// The package ships no types.
declare module 'pino-roll' {
  import type { destination } from 'pino';

  export default function roll(options: {
    file: string;
    mkdir: boolean;
    size: string;
    limit: { count: number; removeOtherLogFiles: boolean };
    sync: boolean;
    maxLength: number;
  }): Promise<ReturnType<typeof destination>>;
}
