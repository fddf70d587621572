C1:
  script: tides/gauge.py
  covers: Two gauges.
  setting: {coast: west}
  params: {seed: 1}
  profiles: {quick: {coast: east}}
  timeout: 60
  holds_if: [range > 1]
  reported:
    range: {value: 2.5, within: 0.1, where: Table 1, quote: 2.5 m}
C2:
  script: tides/gauge.py
  inputs: [gauges]
  holds_if: [range > 5]
