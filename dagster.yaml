# For `dagster dev` in this checkout without DAGSTER_HOME: it shares the demo's instance, and so its history.
storage:
  sqlite:
    base_dir: data/demo/dagster
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  python_log_level: INFO
