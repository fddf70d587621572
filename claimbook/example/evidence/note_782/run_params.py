"""Reading the parameters of a run."""

from typing import Any

from claimbook.evidence import Run


def get_choice(run: Run, name: str, *choices: str) -> str:
    """Return the parameter `name`, which must be one of `choices`."""
    value: str = run.params[name]
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(choices)}, got {value!r}")
    return value


def select_params(run: Run, *names: str) -> dict[str, Any]:
    """Return the seed and the parameters `names`, to pass to a shared step."""
    return {name: run.params[name] for name in names} | {"seed": run.seed}
