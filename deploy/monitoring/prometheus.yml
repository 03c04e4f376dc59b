# Scrapes a Shoal cluster. Name your masters here, and Prometheus finds the workers by itself.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: shoal
    # Every master. With TLS, add "scheme: https", and a tls_config both here and below.
    static_configs:
      - targets: ['master:9098']
    # Any master answers. Repeat the entry for each, and a worker is still scraped once.
    http_sd_configs:
      - url: http://master:9098/api/v1/prometheus/targets
        refresh_interval: 15s
        # From "shoal token --user prometheus --ttl 365d". An open cluster needs none.
        authorization:
          # Prometheus 2.42 has no default for it here.
          type: Bearer
          credentials_file: /run/shoal-token/prometheus
