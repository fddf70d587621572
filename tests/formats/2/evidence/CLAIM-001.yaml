CLAIM-001:
  command: cat gauges/north.txt
  stdout_patterns: {reading: '^(\d+)$'}
  holds_if: [reading < 5]
