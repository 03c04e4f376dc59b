-- A batch job with one shuffle, for docs/flink.md.
SET 'execution.runtime-mode' = 'batch';
SET 'sql-client.execution.result-mode' = 'tableau';

CREATE TABLE numbers (n BIGINT) WITH (
  'connector' = 'datagen',
  'number-of-rows' = '1000000',
  'rows-per-second' = '1000000',
  'fields.n.kind' = 'sequence',
  'fields.n.start' = '1',
  'fields.n.end' = '1000000'
);

SELECT n % 10 AS digit, COUNT(*) AS total FROM numbers GROUP BY n % 10 ORDER BY digit;
