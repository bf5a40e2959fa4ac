# For Prometheus's `rule_files`. The window suits the sample shop scraped every second; use minutes in production.
groups:
  - name: shop
    rules:
      - alert: CheckoutErrors
        expr: sum(rate(shop_checkouts_total{status="500"}[3s])) / sum(rate(shop_checkouts_total[3s])) > 0.2
        labels: {severity: page, service: shop}
        annotations:
          summary: "{{ $value | humanizePercentage }} of checkouts fail"
