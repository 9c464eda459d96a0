"""The base of every table of settings."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A field's docstring is its entry in the settings reference.

    A field named `api_key_env` names a variable that the daemon is allowed to take from the client that starts it.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
