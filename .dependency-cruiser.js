const source = (names) => `^packages/(${names})/src/`;
const STORAGE = '^packages/worker/src/storage/';

/** The layering of docs/architecture.md. Tests may import from anywhere. */
export default {
  forbidden: [
    {
      name: 'common-stands-alone',
      severity: 'error',
      from: { path: source('common') },
      to: { path: '^packages/', pathNot: source('common') },
    },
    {
      name: 'services-import-only-common',
      severity: 'error',
      from: { path: source('master|worker|client') },
      to: { path: '^packages/', pathNot: source('common|$1') },
    },
    {
      name: 'daemon-hosts-only-master-and-worker',
      severity: 'error',
      from: { path: source('daemon') },
      to: { path: '^(packages|bench)/', pathNot: source('common|master|worker|daemon') },
    },
    {
      name: 'nothing-imports-the-commands',
      severity: 'error',
      from: { path: ['^bench/', source('(?!cli)[^/]+')] },
      to: { path: source('cli') },
    },
    {
      name: 'storage-is-used-through-its-index',
      severity: 'error',
      from: { path: source('[^/]+'), pathNot: STORAGE },
      to: { path: STORAGE, pathNot: `${STORAGE}index\\.ts$` },
    },
    {
      name: 'storage-knows-no-frames-or-sockets',
      severity: 'error',
      from: { path: STORAGE },
      to: {
        path: [
          `${source('worker')}(control|fetch|push|replication|server|threads)/`,
          `${source('common')}(control|data)/`,
        ],
      },
    },
    {
      name: 'sdk-loads-no-daemon-code',
      severity: 'error',
      from: {
        path: ['^packages/client/src/index\\.ts$', '^packages/daemon/src/local/process-cluster\\.ts$'],
      },
      to: {
        path: ['node_modules/(fastify|pino-roll|classic-level)/', source('master|worker')],
        reachable: true,
      },
    },
    {
      name: 'source-needs-only-dependencies',
      severity: 'error',
      // The console is bundled, and types leave nothing behind.
      from: { path: source('[^/]+'), pathNot: source('console') },
      to: {
        dependencyTypes: ['npm-dev', 'npm-no-pkg'],
        dependencyTypesNot: ['type-only', 'triple-slash-directive'],
      },
    },
    {
      name: 'console-imports-only-types',
      severity: 'error',
      from: { path: source('console') },
      // A duration reads the same in a page, a command and the master's sentence on a job.
      to: {
        path: '^packages/',
        pathNot: [source('console'), '/protocol/times\\.ts$'],
        dependencyTypesNot: ['type-only'],
      },
    },
    {
      name: 'no-test-code-in-source',
      severity: 'error',
      from: { path: source('[^/]+') },
      to: { path: ['^test/', '^packages/[^/]+/test/'] },
    },
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    { name: 'no-unresolved', severity: 'error', from: {}, to: { couldNotResolve: true } },
  ],
  options: {
    tsPreCompilationDeps: true,
    doNotFollow: { path: 'node_modules' },
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['shoal-source', 'import', 'require', 'node', 'default'],
    },
  },
};
