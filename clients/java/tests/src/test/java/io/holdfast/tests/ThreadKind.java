package io.holdfast.tests;

import java.util.concurrent.ThreadFactory;

enum ThreadKind {
  PLATFORM {
    @Override
    ThreadFactory factory() {
      return Thread::new;
    }
  },

  VIRTUAL {
    /** By reflection, because the tests are compiled for Java 17. */
    @Override
    ThreadFactory factory() {
      try {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        return (ThreadFactory)
            Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
      } catch (ReflectiveOperationException e) {
        throw new IllegalStateException("this test needs Java 21; make test-java provides it", e);
      }
    }
  };

  abstract ThreadFactory factory();
}
