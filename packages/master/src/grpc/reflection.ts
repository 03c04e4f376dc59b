import { createRequire } from 'node:module';
import type * as grpc from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';
import type * as reflection from '@grpc/reflection';
import { descriptor } from '#common/protocol/generated/descriptor';

interface Served {
  readonly method: grpc.MethodDefinition<unknown, unknown>;
  readonly handle: grpc.handleBidiStreamingCall<unknown, unknown>;
}

const NAME = 'ServerReflectionInfo';

/** The service is built at its first call, since it would be a quarter of a master's start and few are ever asked. */
export function addReflection(server: grpc.Server): void {
  let byPath: Map<string, Served> | undefined;
  for (const version of ['v1', 'v1alpha']) {
    const path = `/grpc.reflection.${version}.ServerReflection/${NAME}`;
    const served = (): Served => (byPath ??= build()).get(path)!;
    server.register(
      path,
      (stream: grpc.ServerDuplexStream<unknown, unknown>) => served().handle(stream),
      (reply) => served().method.responseSerialize(reply),
      (bytes) => served().method.requestDeserialize(bytes),
      'bidi',
    );
  }
}

function build(): Map<string, Served> {
  const { ReflectionService } = createRequire(import.meta.url)('@grpc/reflection') as typeof reflection;
  const byPath = new Map<string, Served>();
  new ReflectionService(fromJSON(descriptor)).addToServer({
    addService({ [NAME]: method }, { [NAME]: handle }) {
      byPath.set(method!.path, { method: method!, handle: handle as Served['handle'] });
    },
  });
  return byPath;
}
