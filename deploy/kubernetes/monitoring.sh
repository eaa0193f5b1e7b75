#!/bin/sh
# Usage: monitoring.sh | kubectl apply -f -
# Prints a PodMonitor and a PrometheusRule, made from the files in ../monitoring. They cover every namespace.
set -eu

monitoring=$(dirname "$(readlink -f "$0")")/../monitoring

cat <<'END'
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: holdfast
spec:
  namespaceSelector: { any: true }
  selector:
    matchLabels: { holdfast: node }
  podMetricsEndpoints:
  - port: metrics
    interval: 15s
    relabelings:
      - targetLabel: job
        replacement: holdfast
      - sourceLabels: [__meta_kubernetes_namespace, __meta_kubernetes_pod_label_app_kubernetes_io_instance]
        separator: /
        targetLabel: group
      # A pod keeps its name when its address changes.
      - sourceLabels: [__meta_kubernetes_namespace, __meta_kubernetes_pod_name]
        separator: /
        targetLabel: instance
    metricRelabelings:
END
sed '1,/metric_relabel_configs:/d; s/source_labels:/sourceLabels:/; s/target_label:/targetLabel:/' "$monitoring/prometheus.yml"

cat <<'END'
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: holdfast
spec:
END
sed 's/^./  &/' "$monitoring/alerts.yml"
