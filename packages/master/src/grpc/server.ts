import { setMaxListeners } from 'node:events';
import * as grpc from '@grpc/grpc-js';
import { HealthImplementation } from 'grpc-health-check';
import type { ControlService, Link, LinkListener, Method } from '#common/control/channel';
import { asBuffer, SERVICE_NAME } from '#common/control/grpc-channel';
import { GRPC_OPTIONS } from '#common/control/grpc-client';
import { toStatus, toTrailers } from '#common/control/grpc-errors';
import { ShoalError, toShoalError } from '#common/errors';
import { METHODS } from '#common/protocol/generated/descriptor';
import { MAX_REQUEST_BYTES } from '#common/protocol/limits';
import { type Keyring, unauthenticated } from '#common/security/keyring';
import { challengeWorker, checkTicket } from '../security/proven-worker.ts';
import { openPort, type PortOptions } from './port.ts';
import { addReflection } from './reflection.ts';
import { credentialIn, screenCalls } from './screen.ts';

const MAX_CALLS_PER_CONNECTION = 4096;
const NEVER = new AbortController().signal;
setMaxListeners(0, NEVER);

export interface GrpcOptions extends PortOptions {
  readonly keyring: Keyring | undefined;
}

export interface GrpcServer {
  readonly port: number;
  /** Calls under way fail, and their callers try again. */
  close(): void;
}

/** Serves the master over gRPC, with the standard health and reflection services. */
export async function serveGrpc(service: ControlService, options: GrpcOptions): Promise<GrpcServer> {
  const { keyring } = options;
  const methods = [...Object.keys(METHODS), 'Attach'].map((name) => {
    const streams = name === 'Attach';
    const asIs = {
      requestSerialize: asBuffer,
      requestDeserialize: asBuffer,
      responseSerialize: asBuffer,
      responseDeserialize: asBuffer,
    };
    return [
      name,
      { path: `/${SERVICE_NAME}/${name}`, requestStream: streams, responseStream: streams, ...asIs },
    ] as const;
  });
  const unary = (Object.keys(METHODS) as Method[]).map(
    (method) => [method, answer(service, method)] as const,
  );

  const check = async (method: string, credential: string | undefined): Promise<void> => {
    if (method !== 'Attach') await service.screen(method as Method, credential);
    else if (keyring) checkTicket(keyring, credential);
    else if (credential)
      throw unauthenticated('this worker has a cluster secret, and the master has no rss.auth.secret.file');
  };
  const server = new grpc.Server({
    ...GRPC_OPTIONS,
    'grpc.max_receive_message_length': MAX_REQUEST_BYTES,
    'grpc.max_concurrent_streams': MAX_CALLS_PER_CONNECTION,
    interceptors: [screenCalls(check, (error) => toStatus(error, service.directions?.()))],
  });
  server.addService(Object.fromEntries(methods), {
    ...Object.fromEntries(unary),
    Attach: attach(service, keyring),
  });
  new HealthImplementation({ '': 'SERVING', [SERVICE_NAME]: 'SERVING' }).addToServer(server);
  addReflection(server);

  // The library would print what peers get wrong, outside the log.
  grpc.setLogVerbosity(grpc.logVerbosity.NONE);
  const injector = server.createConnectionInjector(grpc.ServerCredentials.createInsecure());
  const { port, close } = await openPort(options, injector.injectConnection.bind(injector));
  return {
    port,
    close() {
      server.forceShutdown();
      close();
    },
  };
}

function answer(service: ControlService, method: Method): grpc.handleUnaryCall<Buffer, Uint8Array> {
  const gone = new ShoalError('ABORTED', 'the caller has gone');
  return (call, respond) => {
    // A commit waits only for the store, and a signal of its own would be a large part of its cost.
    const caller = method.startsWith('Commit') ? undefined : new AbortController();
    const cancel = (): void => {
      caller?.abort(gone);
    };
    call.on('cancelled', cancel);
    service
      .handle(method, call.request, caller?.signal ?? NEVER, credentialIn(call.metadata), call.getHost())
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

function attach(
  service: ControlService,
  keyring: Keyring | undefined,
): grpc.handleBidiStreamingCall<Buffer, Uint8Array> {
  return (stream) => {
    let open = true;
    const link: Link = {
      send(message) {
        if (open) stream.write(message);
      },
      close(error) {
        const reason = error ?? new ShoalError('UNAVAILABLE', 'the stream was closed');
        if (open) stream.emit('error', toStatus(reason, service.directions?.()));
        open = false;
      },
    };
    let listener: LinkListener;
    try {
      listener = keyring
        ? challengeWorker(
            link,
            keyring,
            checkTicket(keyring, credentialIn(stream.metadata)),
            service.attach.bind(service),
          )
        : service.attach(link);
    } catch (error) {
      link.close(toShoalError(error));
      return;
    }
    const closed = (): void => {
      if (!open) return;
      open = false;
      stream.end();
      listener.closed(new ShoalError('UNAVAILABLE', 'the worker closed its stream'));
    };
    stream.on('data', listener.message.bind(listener)).on('end', closed).on('cancelled', closed);
  };
}
