import { openGrpcChannel } from '#common/control/grpc-channel';
import { decode, encode, type WorkerMessageInit } from '#common/protocol/messages';

const GIB = 2 ** 30;

/** Workers that register with an open master and send heartbeats, but hold no data. Their addresses are never dialled. */
export async function simulateWorkers(address: string, count: number): Promise<Disposable> {
  const [host = '', port] = address.split(':');
  const channel = openGrpcChannel([{ host, port: Number(port) }]);
  const timers: NodeJS.Timeout[] = [];
  const simulate = (index: number, welcomed: () => void, failed: (error: Error) => void): void => {
    const worker = index.toString(16).padStart(16, '0');
    const stores = [
      {
        id: `f${worker.slice(1)}`,
        path: '/mnt/disk1',
        health: 'healthy',
        incarnation: worker,
        pushPort: 9092,
        fetchPort: 9093,
        freeBytes: 100 * GIB,
        poolBytes: GIB,
        maxSectionBytes: 2 ** 20,
      },
    ];
    const send = (message: WorkerMessageInit): void => link.send(encode('WorkerMessage', message));
    const beat = (): void =>
      send({ heartbeat: { stores, vitals: { cpuCores: index / count, memoryBytes: GIB } } });
    const link = channel.attach({
      closed: failed,
      message(bytes) {
        const { id, welcome } = decode('Command', bytes);
        send({ reply: { id } });
        if (!welcome) return;
        beat();
        timers.push(setInterval(beat, welcome.heartbeatMs));
        welcomed();
      },
    });
    const place = {
      host: `worker-${index}.invalid`,
      pushPort: 9092,
      fetchPort: 9093,
      rack: `rack-${index % 20}`,
    };
    send({
      registration: {
        cluster: 'default',
        worker,
        incarnation: worker,
        ...place,
        slotsPerStore: 4096,
        stores,
      },
    });
  };
  await Promise.all(
    Array.from(
      { length: count },
      (_, index) => new Promise<void>((resolve, reject) => simulate(index, resolve, reject)),
    ),
  );
  return {
    [Symbol.dispose]() {
      timers.forEach(clearInterval);
      channel.close();
    },
  };
}
