// Turns the .proto files into TypeScript types, JSON schemas and an embedded descriptor, so that none is read at run time.
import { execFileSync } from 'node:child_process';
import {
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  mkdirSync,
  writeFileSync,
  existsSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';

const proto = fileURLToPath(new URL('../packages/common/proto/shoal.proto', import.meta.url));
const target = fileURLToPath(new URL('../packages/common/src/protocol/generated', import.meta.url));
const generator = createRequire(import.meta.url).resolve(
  '@grpc/proto-loader/build/bin/proto-loader-gen-types.js',
);

/** Leaves an unchanged file alone, so that watchers and parallel builds are not disturbed. */
function update(name, text) {
  const path = join(target, name);
  if (existsSync(path) && readFileSync(path, 'utf8') === text) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** A message as the REST API sends it. A nested one is null only where its comment begins by saying so. */
function jsonSchemaOf({ name, comment, fieldsArray }) {
  const scalars = { string: 'string', bytes: 'string', bool: 'boolean', double: 'number' };
  const properties = fieldsArray.map((field) => {
    const nested = field.resolve().resolvedType instanceof protobuf.Type;
    let schema = nested ? { $ref: `${field.type}#` } : { type: scalars[field.type] ?? 'integer' };
    if (field.repeated) schema = { type: 'array', items: schema };
    if (field.comment?.startsWith('Null')) schema = { anyOf: [schema, { type: 'null' }] };
    return [field.name, { ...schema, description: field.comment ?? undefined }];
  });
  return {
    $id: name,
    type: 'object',
    description: comment ?? undefined,
    required: fieldsArray.filter(({ partOf }) => !partOf).map((field) => field.name),
    properties: Object.fromEntries(properties),
  };
}

const scratch = mkdtempSync(join(tmpdir(), 'shoal-protocol-'));
try {
  execFileSync(process.execPath, [
    generator,
    ...['--longs=Number', '--enums=String', '--defaults', '--grpcLib=@grpc/grpc-js'],
    ...['--inputTemplate=%sInit', '--outputTemplate=%s', '--importFileExtension=.ts'],
    ...[`--outDir=${scratch}`, `--includeDirs=${dirname(proto)}`, '--', 'shoal.proto'],
  ]);
  const types = join(scratch, 'shoal', 'v1');
  const names = readdirSync(types).sort();
  for (const name of names) update(join('shoal', 'v1', name), readFileSync(join(types, name), 'utf8'));

  const root = new protobuf.Root().loadSync(proto, { alternateCommentMode: true });
  const messages = root.lookup('shoal.v1').nestedArray.filter((item) => item instanceof protobuf.Type);
  const table = messages.map(({ name }) => `  ${name}: { init: m.${name}Init; value: m.${name} };\n`);
  update('messages.ts', names.map((name) => `export type * from './shoal/v1/${name}';\n`).join(''));
  const schemas = Object.fromEntries(messages.map((type) => [type.name, jsonSchemaOf(type)]));
  update('schemas.ts', `export const schemas: Record<string, object> = ${JSON.stringify(schemas)};\n`);
  const unary = root.lookupService('Master').methodsArray.filter(({ requestStream }) => !requestStream);
  const methods = Object.fromEntries(unary.map((one) => [one.name, [one.requestType, one.responseType]]));
  update(
    'descriptor.ts',
    `import type * as m from './messages.ts';\n\nexport interface Messages {\n${table.join('')}}\n\n` +
      `export const METHODS = ${JSON.stringify(methods)} as const;\n\n` +
      `export const descriptor: object = ${JSON.stringify(root.toJSON())};\n`,
  );
} finally {
  rmSync(scratch, { recursive: true });
}
