package io.shoal.it;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Iterator;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileOutputCommitter;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.TaskAttemptContext;
import org.apache.hadoop.mapred.lib.NLineInputFormat;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Shuffles each number once, and writes it as a line. It uses the older API, since Hadoop's examples use the newer. */
public final class Numbers extends Configured implements Tool {
    private static final String PADDING = " padding".repeat(22);

    public static void main(String[] args) throws Exception {
        System.exit(ToolRunner.run(new Numbers(), args));
    }

    @Override
    public int run(String[] args) throws IOException {
        var conf = new JobConf(getConf(), Numbers.class);
        var input = Paths.get(args[0] + ".in");
        Files.write(
                input,
                IntStream.range(0, conf.getNumMapTasks())
                        .mapToObj(String::valueOf)
                        .toList());
        conf.setInputFormat(NLineInputFormat.class);
        NLineInputFormat.addInputPath(conf, new Path(input.toUri()));
        FileOutputFormat.setOutputPath(conf, new Path(args[0]));
        conf.setOutputCommitter(Starting.class);
        conf.setMapperClass(Scatter.class);
        conf.setReducerClass(Gather.class);
        conf.setOutputKeyClass(Text.class);
        conf.setOutputValueClass(Text.class);
        JobClient.runJob(conf);
        return 0;
    }

    private static TaskAttemptID attemptOf(JobConf conf) {
        return TaskAttemptID.forName(conf.get(MRJobConfig.TASK_ATTEMPT_ID));
    }

    private static void step(JobConf conf, String place) throws IOException {
        TaskAttemptID id = attemptOf(conf);
        Script.step(
                conf,
                (id.getTaskType() == TaskType.MAP ? "m" : "r") + id.getTaskID().getId() + "." + id.getId(),
                place);
    }

    /** This is all that a job can run in a reducer before its shuffle. */
    public static final class Starting extends FileOutputCommitter {
        @Override
        public void setupTask(TaskAttemptContext context) throws IOException {
            step(context.getJobConf(), "start");
            super.setupTask(context);
        }
    }

    private abstract static class Scripted extends MapReduceBase {
        protected JobConf conf;

        @Override
        public void configure(JobConf job) {
            conf = job;
        }

        @Override
        public void close() throws IOException {
            step(conf, "end");
        }
    }

    /** With {@code numbers.vary}, each attempt gives its numbers other keys, and so other reducers. */
    public static final class Scatter extends Scripted implements Mapper<LongWritable, Text, Text, Text> {
        @Override
        public void map(LongWritable offset, Text line, OutputCollector<Text, Text> out, Reporter reporter)
                throws IOException {
            int count = conf.getInt("numbers.per.map", 0);
            int map = Integer.parseInt(line.toString());
            var keys = new Random(
                    conf.getBoolean("numbers.vary", false) ? attemptOf(conf).hashCode() : map);
            for (int number = map * count; number < (map + 1) * count; number++) {
                if (conf.getNumReduceTasks() == 0) out.collect(null, new Text(String.valueOf(number)));
                else out.collect(new Text(String.valueOf(keys.nextInt(count))), new Text(number + PADDING));
            }
        }
    }

    public static final class Gather extends Scripted implements Reducer<Text, Text, Text, Text> {
        private final Text last = new Text();

        @Override
        public void reduce(Text key, Iterator<Text> values, OutputCollector<Text, Text> out, Reporter reporter)
                throws IOException {
            if (key.compareTo(last) <= 0) throw new IOException("the key " + key + " came after " + last);
            last.set(key);
            while (values.hasNext())
                out.collect(null, new Text(values.next().toString().replace(PADDING, "")));
        }
    }
}
