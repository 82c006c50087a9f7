# For `dagster dev` in a checkout. `vpdm run` and `vpdm ui` write their own into the home.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  pools:
    default_limit: 1
    granularity: op
run_monitoring:
  enabled: true
  free_slots_after_run_end_seconds: 10
