import type { MasterClient } from '#common/control/master-client';
import { ShoalError } from '#common/errors';
import type { ApplicationStatus } from '#common/protocol/messages';

/** Finds an application by its key, or by an id, its own or its engine's, that only one visible application has. */
export async function findApplication(master: MasterClient, name: string): Promise<ApplicationStatus> {
  const { applications } = await master.call('ListApplications', { search: name });
  const named = applications.filter(({ key, id, origin }) => [key, id, origin?.id].includes(name));
  const found = named.find(({ key }) => key === name) ?? (named.length === 1 ? named[0] : undefined);
  if (found) return found;
  const advice = '"shoal list applications" shows the keys';
  if (named.length === 0)
    throw new ShoalError('NOT_FOUND', `there is no application ${JSON.stringify(name)}: ${advice}`);
  throw new ShoalError(
    'INVALID_ARGUMENT',
    `several applications have the id ${JSON.stringify(name)}: ${advice}`,
  );
}
