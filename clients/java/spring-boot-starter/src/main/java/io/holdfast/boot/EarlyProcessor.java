package io.holdfast.boot;

import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.PriorityOrdered;

/** It is made before the application's own post-processors, whose beans it would otherwise miss. */
interface EarlyProcessor extends BeanPostProcessor, PriorityOrdered {
  @Override
  default int getOrder() {
    return LOWEST_PRECEDENCE;
  }
}
