# A Prometheus for Holdfast. docs/monitoring.md has the steps.

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard look for this name.
  - job_name: holdfast
    # One entry for each primary and its replicas, with the addresses of their exporters.
    static_configs:
      - targets: ["node1.example:9121", "node2.example:9121", "node3.example:9121"]
        labels: { group: locks }

    # The exporter reports each result of holdfast.lua as redis_script_values{key="METRIC LABEL=VALUE"}.
    # These rules turn that into METRIC{LABEL="VALUE"}.
    metric_relabel_configs:
      - source_labels: [key]
        regex: 'holdfast_\w+ le=(.+)'
        target_label: le
      - source_labels: [key]
        regex: 'holdfast_\w+ reason=(.+)'
        target_label: reason
      - source_labels: [__name__, key]
        regex: 'redis_script_values;(holdfast_\w+).*'
        target_label: __name__
      - source_labels: [__name__]
        regex: holdfast_.+
        target_label: key
        replacement: ""
      # Newer exporters also name the script.
      - source_labels: [__name__]
        regex: holdfast_.+
        target_label: filename
        replacement: ""
