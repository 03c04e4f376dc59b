package io.shoal.mapreduce.common;

import io.shoal.hadoop.HadoopSettings;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;

/** Which shuffle an attempt uses. The application master decides when it launches the attempt. */
public enum Route {
    SHOAL,
    HADOOP,
    /** This is the rerun of a map whose output was in Shoal. The two outputs are compared. */
    HADOOP_AFTER_SHOAL;

    private static final String VARIABLE = "SHOAL_ROUTE";

    public void addTo(ContainerLaunchContext container) {
        Map<String, String> environment = new HashMap<>(container.getEnvironment());
        environment.put(VARIABLE, name());
        container.setEnvironment(environment);
    }

    public static Route ofTask(JobConf conf) {
        boolean inOneProcess = conf.getBoolean("mapreduce.task.uberized", false)
                || MRConfig.LOCAL_FRAMEWORK_NAME.equals(conf.get(MRConfig.FRAMEWORK_NAME));
        if (inOneProcess) return HADOOP;
        String route = System.getenv(VARIABLE);
        if (route != null) return valueOf(route);
        throw HadoopSettings.refusal(
                MRJobConfig.MR_AM_COMMAND_OPTS + " must end with io.shoal.mapreduce.ShoalAppMaster");
    }
}
