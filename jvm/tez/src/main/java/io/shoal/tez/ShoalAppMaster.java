package io.shoal.tez;

import io.shoal.tez.master.DagMaster;
import java.util.Arrays;
import org.apache.tez.dag.api.TezConstants;

/**
 * Starts Tez's application master with Shoal in it. A job names this class at the end of {@code tez.am.launch.cmd-opts},
 * where Java takes it for the main class.
 */
public final class ShoalAppMaster {
    private ShoalAppMaster() {}

    /** The arguments are the rest of Tez's command. Its properties set up logging, so they come before any class of Tez. */
    public static void main(String[] args) {
        for (String arg : args) {
            if (!arg.startsWith("-D")) continue;
            String[] property = arg.substring("-D".length()).split("=", 2);
            System.setProperty(property[0], property.length == 2 ? property[1] : "");
        }
        DagMaster.run(Arrays.asList(args).contains("--" + TezConstants.TEZ_SESSION_MODE_CLI_OPTION));
    }
}
