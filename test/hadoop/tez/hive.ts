import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HIVE_VERSION, libraries } from '../support/libraries.ts';
import { type Conf, TASK_MIB, toXml } from '../support/site.ts';
import { Submission } from '../support/submission.ts';
import type { Yarn } from '../support/yarn.ts';
import { TEZ, TEZ_JARS } from './dag.ts';

const OPENS = ['java.net', 'java.util', 'java.util.concurrent.atomic', 'java.nio'].map(
  (name) => `--add-opens=java.base/${name}=ALL-UNNAMED`,
);

/** Runs statements in Hive's shell, with a metastore of its own. `tezSite` is added to `tez-site.xml`. */
export async function runHive(yarn: Yarn, tezSite: Conf, statements: string): Promise<Submission> {
  const folder = mkdtempSync(join(yarn.folder, 'hive-'));
  const hiveSite = {
    'javax.jdo.option.ConnectionURL': 'jdbc:derby:memory:metastore;create=true',
    'datanucleus.schema.autoCreateAll': true,
    'hive.metastore.schema.verification': false,
    'hive.metastore.warehouse.dir': join(folder, 'warehouse'),
    'hive.exec.scratchdir': join(folder, 'scratch'),
    'hive.exec.local.scratchdir': join(folder, 'local'),
    'hive.downloaded.resources.dir': join(folder, 'resources'),
    'hive.querylog.location': folder,
    'hive.user.install.directory': folder,
    'hive.execution.engine': 'tez',
    'hive.tez.container.size': TASK_MIB,
    'hive.tez.java.opts': `${TEZ['tez.task.launch.cmd-opts']} ${OPENS.join(' ')}`,
    'hive.stats.autogather': false,
    'hive.exec.reducers.max': 3,
  };
  const amOptions = `${TEZ['tez.am.launch.cluster-default.cmd-opts']} ${OPENS.join(' ')}`;
  writeFileSync(join(folder, 'hive-site.xml'), toXml(hiveSite));
  writeFileSync(
    join(folder, 'tez-site.xml'),
    toXml({ ...TEZ, 'tez.am.launch.cluster-default.cmd-opts': amOptions, ...tezSite }),
  );
  const jars = [folder, `${TEZ_JARS}/*`, `${yarn.jars}/*`, `${await libraries('hive', HIVE_VERSION)}/*`];
  return new Submission(
    yarn,
    yarn.run('org.apache.hadoop.hive.cli.CliDriver', ['-e', statements], jars, OPENS),
  );
}
