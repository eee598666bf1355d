# Shadowatt's settings. Use them with `--config config.yaml`; a flag beats this file.
# To change a setting, remove the `# ` before it. Files are relative to this one.

inputs:
  topology: topology.json
  # power: pdu.csv                     # Meter readings: CSV, Parquet or Prometheus JSON.
  # carbon: grid.csv                   # A file, or one constant in gCO2/kWh.
  # scenarios: scenarios.yaml          # What-if questions.
  # controls: controls.jsonl           # Power caps and throttles that really applied.
  # timezone: Europe/Amsterdam         # For times that name no zone. Default: UTC.

  # For a scheduler log
  # partition: batch,long              # Keep what the meter covers. Default: all.
  # threads_per_core: 1                # 2 where the log counts hyperthreads.
  # assumed_utilisation: 1.0           # For jobs whose CPU time is unknown.
  # schedule_from: start               # Or submission, to let the twin's scheduler decide.

  # For a meter export whose header does not tell
  # power_unit: kW                     # Default: the header's unit, else W.
  # power_kind: power                  # Or interval or counter, for energy.
  # power_columns: "node*"             # The columns to sum.
  # power_missing: fill                # Or drop or exclude-columns, where nodes have gaps.

services:
  simulator:
    # simulation_frequency_minutes: 5  # The length of a window.
    # sample_seconds: 30               # The time between rows of the results.
    # start: 2025-03-01T00:00:00       # Default: the first release.
    # end: 2025-04-01T00:00:00         # Default: when all work is done.
    # policy: Mem                      # Default for a scheduler log: ProvisionedCoresInv.
    # cpu_overcommit: 1.0              # Cores that may be reserved, to cores present.
    # memory_overcommit: 1.5           # The same for memory.
    # hosts_table: false               # Also write a row for each host and sample.

  calibrator:
    # method: curve                    # Or grid, which is OpenDT's search, or off.

# For `shadowatt follow` and `collect`. A backfill reads Prometheus too, once these are set.
collect:
  # prometheus: http://prometheus:9090
  # power_query: ipmi_dcmi_power_consumption_watts
  # load_query: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[1m]))
  # node_label: instance               # The label that names a series' node.
