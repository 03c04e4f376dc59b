import { promisify } from 'node:util';
import * as grpc from '@grpc/grpc-js';
import { fromJSON, type ServiceDefinition } from '@grpc/proto-loader';
import { ReflectionService } from '@grpc/reflection';
import { HealthImplementation } from 'grpc-health-check';
import { type Address, formatAddress } from '#common/address';
import { type ControlService, type Method, METHODS } from '#common/control/channel';
import { asBuffer, GRPC_OPTIONS, SERVICE_NAME } from '#common/control/grpc-channel';
import { toStatus, toTrailers } from '#common/control/grpc-errors';
import { ShoalError } from '#common/errors';
import { descriptor } from '#common/protocol/generated/descriptor';

export interface GrpcServer {
  readonly port: number;
  /** Calls under way fail, and their callers try again. */
  close(): void;
}

/** Serves the master over gRPC, with the standard health and reflection services. */
export async function serveGrpc(service: ControlService, address: Address): Promise<GrpcServer> {
  const definitions = fromJSON(descriptor);
  const methods = Object.entries(definitions[SERVICE_NAME] as ServiceDefinition).map(
    ([name, method]) =>
      [name, { ...method, requestDeserialize: asBuffer, responseSerialize: asBuffer }] as const,
  );
  const unary = (Object.keys(METHODS) as Method[]).map(
    (method) => [method, answer(service, method)] as const,
  );

  // Port reuse would let a second master share the port in silence.
  const server = new grpc.Server({ ...GRPC_OPTIONS, 'grpc.so_reuseport': 0 });
  server.addService(Object.fromEntries(methods), { ...Object.fromEntries(unary), Attach: attach(service) });
  new HealthImplementation({ '': 'SERVING', [SERVICE_NAME]: 'SERVING' }).addToServer(server);
  new ReflectionService(definitions).addToServer(server);

  // The library would print a failure to bind, which the caller reports.
  grpc.setLogVerbosity(grpc.logVerbosity.NONE);
  const bind = promisify(server.bindAsync.bind(server));
  const port = await bind(formatAddress(address), grpc.ServerCredentials.createInsecure());
  return { port, close: server.forceShutdown.bind(server) };
}

function answer(service: ControlService, method: Method): grpc.handleUnaryCall<Buffer, Uint8Array> {
  const gone = new ShoalError('ABORTED', 'the caller has gone');
  return (call, respond) => {
    const caller = new AbortController();
    const cancel = (): void => {
      caller.abort(gone);
    };
    call.on('cancelled', cancel);
    service
      .handle(method, call.request, caller.signal)
      .finally(() => call.off('cancelled', cancel))
      .then(
        (reply) => {
          respond(null, reply, toTrailers(service.directions?.()));
        },
        (error: unknown) => {
          respond(toStatus(error, service.directions?.()));
        },
      );
  };
}

function attach(service: ControlService): grpc.handleBidiStreamingCall<Buffer, Uint8Array> {
  return (stream) => {
    let open = true;
    const listener = service.attach({
      send(message) {
        if (open) stream.write(message);
      },
      close(error) {
        const reason = error ?? new ShoalError('UNAVAILABLE', 'the stream was closed');
        if (open) stream.emit('error', toStatus(reason, service.directions?.()));
        open = false;
      },
    });
    const closed = (): void => {
      if (!open) return;
      open = false;
      stream.end();
      listener.closed(new ShoalError('UNAVAILABLE', 'the worker closed its stream'));
    };
    stream.on('data', listener.message.bind(listener)).on('end', closed).on('cancelled', closed);
  };
}
