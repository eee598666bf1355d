groups:
  - name: shadowatt
    rules:
      - alert: ShadowattDown
        expr: up{job="shadowatt"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The twin at {{ $labels.instance }} does not answer.
      - alert: ShadowattUnhealthy
        expr: shadowatt_state == 1 and on (instance) shadowatt_healthy == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The twin's state is {{ $labels.state }}. Its /health says why.
      - alert: ShadowattAlertOpen
        expr: shadowatt_alerts_open > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The twin has {{ $value }} open alerts of the kind {{ $labels.kind }}. Its page lists them.
      - alert: ShadowattAlertsRecur
        expr: increase(shadowatt_alerts_total[1d]) > 10
        labels: {severity: info}
        annotations:
          summary: Alerts of the kind {{ $labels.kind }} came over ten times in a day.
