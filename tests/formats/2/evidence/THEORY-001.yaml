THEORY-001:
  - {name: bound, command: python -I check.py}
  - {name: unit, pytest: north_check.py::test_north}
  - {name: spread, notebook: spread.ipynb, holds_if: [spread <= 1]}
