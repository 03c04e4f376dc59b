package io.shoal.hadoop;

import java.lang.reflect.Constructor;
import org.apache.hadoop.util.ShutdownHookManager;

/** What the main method of an application master needs, when Hadoop's own cannot be told to make a subclass. */
public final class AppMasterMain {
    private AppMasterMain() {}

    public static String variable(String name) {
        String value = System.getenv(name);
        if (value == null)
            throw new IllegalStateException(name + " is not set: only YARN can start an application master");
        return value;
    }

    /** Installs the engine's own hook, which is a class nested in its application master that it does not export. */
    public static <T> void addShutdownHook(Class<T> type, T appMaster, int priority)
            throws ReflectiveOperationException {
        Constructor<?> hook = Class.forName(type.getName() + "$" + type.getSimpleName() + "ShutdownHook")
                .getDeclaredConstructor(type);
        hook.setAccessible(true);
        ShutdownHookManager.get().addShutdownHook((Runnable) hook.newInstance(appMaster), priority);
    }
}
