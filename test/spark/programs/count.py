from operator import add

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
pairs = spark.sparkContext.parallelize(range(9000), 4).map(lambda n: (n % 3, n))
print("rdd:", *(f"{key}={total}" for key, total in pairs.reduceByKey(add, 2).sortByKey().collect()))
sums = spark.range(0, 9000, 1, 4).selectExpr("id % 3 AS key", "id").groupBy("key").sum("id").orderBy("key")
print("sql:", *(f"{key}={total}" for key, total in sums.collect()))
spark.stop()
