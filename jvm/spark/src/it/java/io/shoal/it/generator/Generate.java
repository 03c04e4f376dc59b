package io.shoal.it.generator;

import io.trino.tpcds.Results;
import io.trino.tpcds.Session;
import io.trino.tpcds.Table;
import io.trino.tpcds.column.ColumnType;
import io.trino.tpch.CustomerGenerator;
import io.trino.tpch.Distributions;
import io.trino.tpch.LineItemGenerator;
import io.trino.tpch.NationGenerator;
import io.trino.tpch.OrderGenerator;
import io.trino.tpch.PartGenerator;
import io.trino.tpch.PartSupplierGenerator;
import io.trino.tpch.RegionGenerator;
import io.trino.tpch.SupplierGenerator;
import io.trino.tpch.TextPool;
import io.trino.tpch.TpchColumnType;
import io.trino.tpch.TpchEntity;
import io.trino.tpch.TpchTable;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * {@code Generate tpch|tpcds SCALE FOLDER TABLE...} writes each table's rows and schema as text. It runs outside
 * Spark, since the generators need a newer Guava than Spark 3.5 has.
 */
public final class Generate {
    /** Comments are cut from a pool of text. The standard one has 300 MiB, and takes longer than the tables. */
    private static final int TEXT_POOL_BYTES = 4 << 20;

    private Generate() {}

    public static void main(String[] args) throws IOException {
        double scale = Double.parseDouble(args[1]);
        Path folder = Path.of(args[2]);
        for (String name : List.of(args).subList(3, args.length)) {
            try (Writer rows = Files.newBufferedWriter(folder.resolve(name + ".csv"))) {
                Stream<String> columns = args[0].equals("tpch")
                        ? tpch(TpchTable.getTable(name), scale, rows)
                        : tpcds(Table.getTable(name), scale, rows);
                Files.writeString(folder.resolve(name + ".ddl"), columns.collect(Collectors.joining(", ")));
            }
        }
    }

    private static Stream<String> tpch(TpchTable<?> table, double scale, Writer rows) throws IOException {
        for (TpchEntity row : tpchRows(table, scale)) {
            String line = row.toLine();
            // Each field ends with a bar, and a CSV reader would take the last for one more column.
            rows.append(line, 0, line.length() - 1).append('\n');
        }
        return table.getColumns().stream().map(column -> column.getColumnName() + " " + sqlType(column.getType()));
    }

    private static Iterable<? extends TpchEntity> tpchRows(TpchTable<?> table, double scale) {
        Distributions words = Distributions.getDefaultDistributions();
        TextPool text = new TextPool(TEXT_POOL_BYTES, words);
        return switch (table.getTableName()) {
            case "customer" -> new CustomerGenerator(scale, 1, 1, words, text);
            case "lineitem" -> new LineItemGenerator(scale, 1, 1, words, text);
            case "nation" -> new NationGenerator(words, text);
            case "orders" -> new OrderGenerator(scale, 1, 1, words, text);
            case "part" -> new PartGenerator(scale, 1, 1, words, text);
            case "partsupp" -> new PartSupplierGenerator(scale, 1, 1, text);
            case "region" -> new RegionGenerator(words, text);
            case "supplier" -> new SupplierGenerator(scale, 1, 1, words, text);
            default -> throw new IllegalArgumentException(table.getTableName());
        };
    }

    private static Stream<String> tpcds(Table table, double scale, Writer rows) throws IOException {
        Session session = Session.getDefaultSession().withScale(scale).withTable(table);
        for (List<List<String>> rowAndChildren : Results.constructResults(table, session)) {
            Stream<String> fields = rowAndChildren.get(0).stream().map(field -> Objects.toString(field, ""));
            rows.append(fields.collect(Collectors.joining("|"))).append('\n');
        }
        return Arrays.stream(table.getColumns()).map(column -> column.getName() + " " + sqlType(column.getType()));
    }

    private static String sqlType(TpchColumnType type) {
        return switch (type.getBase()) {
            case IDENTIFIER -> "bigint";
            case INTEGER -> "int";
            case DATE -> "date";
            // A sum of doubles would depend on the order in which the rows arrive.
            case DOUBLE -> "decimal(12,2)";
            case VARCHAR -> "string";
        };
    }

    private static String sqlType(ColumnType type) {
        return switch (type.getBase()) {
            case IDENTIFIER -> "bigint";
            case INTEGER -> "int";
            case DATE -> "date";
            case DECIMAL ->
                "decimal(" + type.getPrecision().orElseThrow() + ","
                        + type.getScale().orElseThrow() + ")";
            case CHAR, VARCHAR, TIME -> "string";
        };
    }
}
