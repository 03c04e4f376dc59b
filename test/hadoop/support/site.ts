// The settings of the tests' YARN cluster. They shorten its waits, and say nothing of Shoal.
import { join } from 'node:path';
import { QUICK_START } from './libraries.ts';

export type Conf = Record<string, string | number | boolean>;

/** YARN only counts these. Heaps are set apart from them. */
export const APP_MASTER_MIB = 8192;
export const TASK_MIB = 1024;

/** Hadoop 3.3 was made for Java 8 and 11. */
export const OPENS = '--add-opens=java.base/java.lang=ALL-UNNAMED';

export const LOGGING = `log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
`;

const YARN: Conf = {
  'yarn.resourcemanager.hostname': '127.0.0.1',
  'yarn.resourcemanager.connect.retry-interval.ms': 500,
  'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms': 200,
  'yarn.nm.liveness-monitor.expiry-interval-ms': 15_000,
  'yarn.client.nodemanager-connect.max-wait-ms': 2000,
  'yarn.client.nodemanager-connect.retry-interval-ms': 500,
  'yarn.nodemanager.hostname': '127.0.0.1',
  'yarn.nodemanager.localizer.address': '127.0.0.1:0',
  'yarn.nodemanager.webapp.address': '127.0.0.1:0',
  'yarn.nodemanager.local-dirs': '${node.folder}/local',
  'yarn.nodemanager.log-dirs': '${node.folder}/logs',
  'yarn.nodemanager.resource.memory-mb': '${node.memory}',
  'yarn.nodemanager.aux-services': 'mapreduce_shuffle',
  'yarn.nodemanager.container-monitor.enabled': false,
  'yarn.nodemanager.disk-health-checker.enable': false,
};

const SCHEDULER: Conf = {
  'yarn.scheduler.capacity.root.queues': 'default',
  'yarn.scheduler.capacity.root.default.capacity': 100,
  'yarn.scheduler.capacity.maximum-am-resource-percent': 1,
  'yarn.scheduler.capacity.node-locality-delay': -1,
};

const MAPREDUCE: Conf = {
  'mapreduce.framework.name': 'yarn',
  'mapreduce.shuffle.port': 0,
  // Hadoop copies no jar within one file system, so the folder that the wildcard stands for would be empty.
  'mapreduce.client.libjars.wildcard': false,
  'mapreduce.jobhistory.jhist.format': 'json',
  'mapreduce.jobhistory.address': '',
  'mapreduce.client.progressmonitor.pollinterval': 300,
  'mapreduce.map.speculative': false,
  'mapreduce.reduce.speculative': false,
  'mapreduce.map.memory.mb': TASK_MIB,
  'mapreduce.reduce.memory.mb': TASK_MIB,
  'mapreduce.map.java.opts': `-Xmx300m ${QUICK_START}`,
  'mapreduce.reduce.java.opts': `-Xmx300m ${QUICK_START}`,
  'yarn.app.mapreduce.am.resource.mb': APP_MASTER_MIB,
  'yarn.app.mapreduce.am.admin-command-opts': `${OPENS} ${QUICK_START}`,
  'yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms': 200,
};

export function siteFiles(folder: string, jars: string, conf: Conf): Record<string, string> {
  const classPath = `${join(folder, 'conf')},${jars}/*`;
  return {
    'core-site.xml': toXml({ 'hadoop.tmp.dir': join(folder, 'tmp'), 'ipc.client.connect.max.retries': 2 }),
    'yarn-site.xml': toXml({ ...YARN, 'yarn.application.classpath': classPath }),
    'capacity-scheduler.xml': toXml(SCHEDULER),
    'mapred-site.xml': toXml({
      ...MAPREDUCE,
      'mapreduce.application.classpath': classPath,
      'yarn.app.mapreduce.am.staging-dir': join(folder, 'staging'),
      'mapreduce.jobhistory.intermediate-done-dir': join(folder, 'history'),
      ...conf,
    }),
  };
}

export function asFlags(conf: Conf): string[] {
  return Object.entries(conf).map(([key, value]) => `-D${key}=${value}`);
}

export function toXml(conf: Conf): string {
  const properties = Object.entries(conf).map(
    ([key, value]) => `<property><name>${key}</name><value>${value}</value></property>\n`,
  );
  return `<configuration>\n${properties.join('')}</configuration>\n`;
}
