import {
  type Metadata,
  ServerInterceptingCall,
  type ServerInterceptor,
  type StatusObject,
} from '@grpc/grpc-js';
import { SERVICE_NAME } from '#common/control/grpc-channel';
import { MAX_BULK_BYTES, MAX_MESSAGE_BYTES, MAX_REQUEST_BYTES } from '#common/protocol/limits';
import { bearerIn } from '#common/security/keyring';

const LARGER: Readonly<Record<string, number>> = { Verify: MAX_BULK_BYTES, Attach: MAX_MESSAGE_BYTES };

/** gRPC has one limit for a whole server, so a larger one is set in a call's private fields. A test holds them to it. */
interface Limited {
  maxReceiveMessageSize: number;
  decoder: { maxReadMessageLength: number };
}

export function credentialIn(metadata: Metadata): string | undefined {
  return bearerIn(metadata.get('authorization')[0]?.toString());
}

/** Has `check` pass each of the master's calls by its headers, before its request is read. */
export function screenCalls(
  check: (method: string, credential: string | undefined) => Promise<void>,
  toRefusal: (error: unknown) => StatusObject,
): ServerInterceptor {
  return ({ path }, call) => {
    const [, service, method = ''] = path.split('/');
    if (service !== SERVICE_NAME) return new ServerInterceptingCall(call);
    const limited = call as unknown as Limited;
    limited.maxReceiveMessageSize = limited.decoder.maxReadMessageLength =
      LARGER[method] ?? MAX_REQUEST_BYTES;
    return new ServerInterceptingCall(call, {
      start(begin) {
        begin({
          onReceiveMetadata(metadata, next) {
            check(method, credentialIn(metadata)).then(next.bind(null, metadata), (error: unknown) => {
              call.sendStatus(toRefusal(error));
            });
          },
        });
      },
    });
  };
}
