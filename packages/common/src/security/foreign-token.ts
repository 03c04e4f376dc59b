import jwt from 'jsonwebtoken';

/** What a token claims, with nothing checked yet. */
export function unverifiedClaims(token: string): Record<string, unknown> {
  try {
    return jwt.decode(token, { json: true }) ?? {};
  } catch {
    return {};
  }
}

/** Whether a token says that it comes from an identity provider. The cluster's own name no issuer. */
export function isForeign(token: string): boolean {
  return unverifiedClaims(token).iss !== undefined;
}
