"""What every section of the config file has in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A part of the config file. An unknown key is an error, so that a typo cannot switch a guard off."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)
