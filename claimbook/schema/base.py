"""The base class of every schema model."""

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    # Unknown keys are rejected: ignoring a typo such as `holds_iff` would drop its conditions.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
