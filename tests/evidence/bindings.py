"""The binding path and the binding with profiles that several test modules use."""

BINDING = "evidence/NOTE-001.yaml"

PROFILES = """
    setting: {model: big}
    params: {n: 100}
    profiles:
      quick: {n: 1}
      large: {n: 50}
      small: {model: little}
    holds_if: [x > 10]
"""
