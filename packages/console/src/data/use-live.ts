import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import { API, ApiError, type Overview, request, type Sample, token } from './api.ts';
import { useSilence } from './use-silence.ts';

const RETRY_MS = 2000;
const HISTORY_MS = 300_000;

export interface Live {
  /** The last that was heard, which stays while there is an error. */
  readonly overview?: Overview;
  readonly history: readonly Sample[];
  readonly error?: ApiError;
  /** The master has not answered for a few seconds, though nothing has failed yet. */
  readonly silent?: boolean;
}

export const LiveContext = createContext<Live>({ history: [] });

export function useOverview(): Overview {
  return useContext(LiveContext).overview!;
}

/** Follows the cluster until `session` changes. */
export function useLive(session: number): Live {
  const [live, setLive] = useState<Live>({ history: [] });
  useEffect(() => {
    let [over, socket, timer]: [boolean, WebSocket?, number?] = [false];
    const receive = (update: Overview | ApiError): void => {
      if (!over)
        setLive((last) => (update instanceof ApiError ? { ...last, error: update } : advance(last, update)));
    };
    const retry = (): void => {
      if (!over) timer = window.setTimeout(() => void connect(), RETRY_MS);
    };
    // A browser does not say why a WebSocket was refused, so a plain request goes first.
    const connect = async (): Promise<void> => {
      const first = await request<Overview>('cluster').catch((error: ApiError) => error);
      receive(first);
      if (over || (first instanceof ApiError && first.code === 'UNAUTHENTICATED')) return;
      if (first instanceof ApiError) return retry();
      const bearer = token.get() ? [`bearer.${token.get()}`] : [];
      socket = new WebSocket(new URL('live', API).href.replace(/^http/, 'ws'), ['shoal', ...bearer]);
      socket.onclose = retry;
      socket.onmessage = ({ data }: MessageEvent<string>) => {
        const message = JSON.parse(data) as Overview | { error: ApiError };
        receive('error' in message ? new ApiError(message.error) : message);
      };
    };
    setLive({ history: [] });
    void connect();
    return () => {
      over = true;
      clearTimeout(timer);
      socket?.close();
    };
  }, [session]);
  const silent = useSilence(live.overview, (overview) => setLive((last) => advance(last, overview)));
  return { ...live, silent };
}

function advance(last: Live, overview: Overview): Live {
  const now = overview.now!;
  // A new leader's history begins with its term.
  const since = overview.history[0]?.timeMs ?? now.timeMs;
  const earlier = [...last.history.filter(({ timeMs }) => timeMs < since), ...overview.history];
  return { overview, history: [...earlier.filter(({ timeMs }) => timeMs > now.timeMs - HISTORY_MS), now] };
}
