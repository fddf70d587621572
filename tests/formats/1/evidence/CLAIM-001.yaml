CLAIM-001:
  script: tides/gauge.py
  holds_if: [gap > 0]
