C1:
  script: tides/gauge.py
  params: {scale: 1}
  seeds: [0, 1]
  controls: {flat: {scale: 0}}
  preconditions: [gauges >= 2]
  holds_if: [range > 1]
  reported: {range: {value: 2.5, within: 0.1}}
C2:
  script: tides/ranking.py
  holds_if: ['top(readings, 1) == ["north"]']
