// The shell compiles this class as it runs, so executors get it from the driver.
case class Key(n: Int)
val sums = sc.parallelize(0 until 9000, 4).map(n => (Key(n % 3), n)).reduceByKey(_ + _, 2)
println(sums.map(pair => (pair._1.n, pair._2)).sortByKey().collect().map(pair => s"${pair._1}=${pair._2}").mkString("rdd: ", " ", ""))
val rows = spark.range(0, 9000, 1, 4).groupBy(($"id" % 3).as("key")).sum("id").orderBy("key")
println(rows.collect().map(_.mkString("=")).mkString("sql: ", " ", ""))
