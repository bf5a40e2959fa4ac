toolsets:
  incidents:
    earlier_alerts: 2
