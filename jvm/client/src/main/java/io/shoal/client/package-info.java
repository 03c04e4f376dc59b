/**
 * A client for any engine. Start at {@link io.shoal.client.ShoalClient}. The packages below this one are internal.
 */
package io.shoal.client;
