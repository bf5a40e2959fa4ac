from typing import Literal

from pydantic import BaseModel, ConfigDict

Effect = Literal["read", "write"]


class Section(BaseModel):
    """A part of the config file. An unknown key is an error, so that a typo cannot switch a guard off."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)
