# Add these to your own configuration. For a Prometheus on another machine, give `follow` a --host.
rule_files: [rules.yml]
scrape_configs:
  - job_name: shadowatt
    scrape_interval: 1m
    authorization:
      credentials_file: shadowatt-token  # A copy of the twin's token, which only Prometheus can read.
    static_configs:
      - targets: ["127.0.0.1:3001"]
