"""A binding: the code assigned to a claim, and the criteria for judging its measurements."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from claimbook.schema.base import Model
from claimbook.schema.evidence.condition import parse_condition
from claimbook.schema.evidence.runner import RunnerSpec

Params = dict[str, JsonValue]
MODEL_KEYS = ("model", "models")  # setting keys that name the models that the script must load
NUMBER = re.compile(r"[-+−]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+−]?[0-9]{1,2})?")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")  # it is part of a log's filename


def _normalize_number(number: Any) -> str:
    text = str(number).strip()
    if not NUMBER.fullmatch(text):
        raise ValueError(
            f"{text!r} is not a number: give it in the script's unit, "
            "with a decimal point and no % or thousands separator"
        )
    return text.replace("−", "-")


def _validate_condition(condition: str) -> str:
    parse_condition(condition)
    return condition


def _validate_seeds(seeds: Any) -> list[int]:
    is_valid = isinstance(seeds, list) and seeds and all(type(seed) is int for seed in seeds)
    if not is_valid or len(set(seeds)) < len(seeds):
        raise ValueError(f"expected distinct integer seeds such as [0, 1, 2], got {seeds!r}")
    return list(seeds)


# A string, because `1.10` has a higher precision than `1.1`.
DecimalText = Annotated[str, BeforeValidator(_normalize_number)]
ConditionText = Annotated[str, AfterValidator(_validate_condition)]


class Reported(Model):
    """A number that the source reports, with its uncertainty if the source gives one."""

    value: DecimalText
    within: DecimalText | None = None
    interval: tuple[str, str] | None = None
    sd: DecimalText | None = None
    n: int | None = Field(default=None, ge=2, le=10**12)  # the number of runs behind `sd`
    where: str = ""
    quote: str = ""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_number(cls, value: Any) -> Any:
        return {"value": value} if isinstance(value, str | int | float) else value

    @field_validator("interval", mode="before")
    @classmethod
    def _normalize_bounds(cls, bounds: Any) -> Any:
        return list(map(_normalize_number, bounds)) if isinstance(bounds, list | tuple) else bounds

    @field_validator("within")
    @classmethod
    def _validate_tolerance(cls, within: str | None) -> str | None:
        if within is not None and Decimal(within) < 0:
            raise ValueError(f"a tolerance cannot be negative, got {within}")
        return within

    @model_validator(mode="after")
    def _validate_uncertainty(self) -> Self:
        if (self.sd is None) != (self.n is None):
            raise ValueError("`sd` and `n`, the number of runs, must be given together")
        if self.sd and Decimal(self.sd) <= 0:
            raise ValueError(f"`sd` must be positive, got {self.sd}")
        if self.interval:
            low, high = map(Decimal, self.interval)
            if self.sd:
                raise ValueError("give either `interval` or `sd`")
            if low == high or not low <= Decimal(self.value) <= high:
                raise ValueError(
                    f"`interval` must be [low, high] around {self.value}, got [{low}, {high}]"
                )
        return self

    @property
    def text(self) -> str:
        """The value with its tolerance and the source's uncertainty."""
        parts = [
            self.value,
            self.within and f"± {self.within}",
            self.interval and f"[{', '.join(self.interval)}]",
            self.sd and f"(sd {self.sd}, n = {self.n})",
        ]
        return " ".join(part for part in parts if isinstance(part, str))


class _DeclaredCriteria(Model):
    setting: Params = Field(default_factory=dict)
    preconditions: list[ConditionText] = Field(default_factory=list)
    holds_if: list[ConditionText] = Field(default_factory=list)
    reported: dict[str, Reported] = Field(default_factory=dict)

    @field_validator("holds_if", "preconditions", mode="before")
    @classmethod
    def _wrap_single_condition(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @property
    def paths(self) -> list[str]:
        """The results, and the parts of results, that the criteria name."""
        conditions = map(parse_condition, [*self.preconditions, *self.holds_if])
        return [*(path for condition in conditions for path in condition.paths), *self.reported]

    def list_setting_deviations(self, params: Params) -> list[str]:
        """Return the keys of `setting` that have another value in `params`."""
        return [key for key in list_differing_keys(self.setting, params) if key in self.setting]

    def is_same_level(self, first: Params, second: Params) -> bool:
        """Return whether the parameters are equal, apart from a seed outside `setting`."""
        ignored = {"seed"} - self.setting.keys()
        return ignored.issuperset(list_differing_keys(first, second))


class Criteria(_DeclaredCriteria):
    """The inputs of a verdict other than the measurements."""

    overridden_keys: list[str] = Field(default_factory=list)  # of `setting`, by any profile


class Binding(_DeclaredCriteria, RunnerSpec):
    """What runs, its parameters and its criteria."""

    name: str = ""  # distinguishes one claim's pieces of evidence
    covers: str = ""
    params: Params = Field(default_factory=dict)
    seeds: Annotated[list[int], BeforeValidator(_validate_seeds)] | None = None
    profiles: dict[str, Params] = Field(default_factory=dict)
    controls: dict[str, Params] = Field(default_factory=dict)
    inputs: list[str] | None = None
    timeout: float | None = Field(default=None, gt=0, le=1e7)

    @field_validator("name")
    @classmethod
    def _validate_name(cls, name: str) -> str:
        if name and not _NAME.fullmatch(name):
            raise ValueError(
                f"a name has at most 64 ASCII letters, digits, _ . and -, got {name!r}"
            )
        return name

    @model_validator(mode="after")
    def _require_criteria(self) -> Self:
        # The other runners' assertions count as conditions.
        if self.script and not self.holds_if and not self.reported:
            raise ValueError("nothing to judge: give `holds_if` or `reported`")
        return self

    @model_validator(mode="after")
    def _validate_placeholders(self) -> Self:
        if unsafe := sorted(self.list_shell_placeholders() & self.param_names):
            raise ValueError(
                f"{{{unsafe[0]}}} would be shell text: pass it as an argument, "
                f"as in sh -c 'program \"$1\"' sh {{{unsafe[0]}}}"
            )
        return self

    @model_validator(mode="after")
    def _validate_params(self) -> Self:
        if duplicates := self.setting.keys() & self.params.keys():
            raise ValueError(f"{', '.join(sorted(duplicates))} is in both `setting` and `params`")
        if self.seeds and self._has_seeds_parameter:
            raise ValueError("`seeds` is both a key of the binding and a parameter: rename one")
        if "seed" in self.setting and any(map(self.get_seeds, ["", *self.profiles])):
            raise ValueError("`seeds` cannot override `setting.seed`: move the seed to `params`")
        return self

    @model_validator(mode="after")
    def _validate_profile_seeds(self) -> Self:
        for name, overrides in self.profiles.items():
            if self._overrides_seeds(name):
                _validate_seeds(overrides["seeds"])
        return self

    @model_validator(mode="after")
    def _validate_controls(self) -> Self:
        if self.controls and self.script and not self.holds_if and not self.preconditions:
            raise ValueError("a control needs a condition or a precondition that it must fail")
        params = self.get_params("")
        for name, overrides in self.controls.items():
            if not _NAME.fullmatch(name):
                raise ValueError(f"a control's name has letters, digits, _ . and -, got {name!r}")
            if self.is_same_level(params, params | overrides):
                raise ValueError(f"the control {name} must change a parameter other than the seed")
        return self

    @property
    def _has_seeds_parameter(self) -> bool:
        return "seeds" in self.params or "seeds" in self.setting

    def _overrides_seeds(self, profile: str) -> bool:
        """Return whether the `seeds` of `profile` lists seeds, as opposed to being a parameter."""
        overrides = self.profiles.get(profile, {})
        if "seeds" not in overrides or self._has_seeds_parameter:
            return False
        return bool(self.seeds) or isinstance(overrides["seeds"], list)

    @property
    def param_names(self) -> set[str]:
        """The names of the parameters under any profile or control."""
        names = {key for name in ("", *self.profiles) for key in self.list_run_params(name)[0]}
        return names.union(*self.controls.values())

    @property
    def criteria(self) -> Criteria:
        """The part of the binding that judges a run, which the run's receipt stores."""
        all_params = map(self.get_params, self.profiles)
        keys = {key for params in all_params for key in self.list_setting_deviations(params)}
        fields = {name: getattr(self, name) for name in _DeclaredCriteria.model_fields}
        return Criteria(**fields, overridden_keys=sorted(keys))

    def get_seeds(self, profile: str) -> list[int]:
        """Return the seeds under `profile`. The list is empty if none is declared."""
        if self._overrides_seeds(profile):
            return _validate_seeds(self.profiles[profile]["seeds"])
        return self.seeds or []

    def get_params(self, profile: str) -> Params:
        """Return the parameters under `profile`, without `seeds` applied.

        An undefined profile overrides nothing.
        """
        params = {**self.setting, **self.params, **self.profiles.get(profile, {})}
        if self._overrides_seeds(profile):
            del params["seeds"]
        return params

    def list_run_params(self, profile: str, overrides: Params | None = None) -> list[Params]:
        """Return the parameters of each run under `profile`: one for each seed, or just one."""
        params, overrides = self.get_params(profile), overrides or {}
        seeds = [] if "seed" in overrides else self.get_seeds(profile)
        return [params | {"seed": seed} | overrides for seed in seeds] or [params | overrides]

    def rank_params(self, params: Params) -> int | None:
        """Return the effort level of `params`, higher for more, or None if no profile has them."""
        ranks = [
            rank
            for rank, profile in enumerate([*self.profiles, ""])
            if any(
                not list_differing_keys(declared, params)
                for declared in self.list_run_params(profile)
            )
        ]
        return max(ranks, default=None)


def list_differing_keys(
    first: Mapping[str, JsonValue], second: Mapping[str, JsonValue]
) -> list[str]:
    """Return the keys whose values differ as JSON: a script can distinguish 1, 1.0 and true."""

    def to_json(params: Mapping[str, JsonValue], key: str) -> str | None:
        return json.dumps(params[key], sort_keys=True) if key in params else None

    return [key for key in {**first, **second} if to_json(first, key) != to_json(second, key)]


def format_params(params: Mapping[str, JsonValue]) -> str:
    """Format `params` as in `layer = 8, model = gpt2`."""
    return ", ".join(
        f"{key} = {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in params.items()
    )
