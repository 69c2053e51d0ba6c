"""Dimensions whose values each stand for several of another's: `[groups.NAME]`."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from daybreak.config.base import Section
from daybreak.core.segment import NULL, OTHER


class GroupSettings(Section):
    """A further dimension, such as a region, for every source that is segmented by the one that it groups."""

    of: str = Field(description="The dimension whose values are grouped, such as `country`.")
    values: dict[Annotated[str, StringConstraints(min_length=1)], tuple[str, ...]] = Field(
        min_length=1, description="Each name with the values that it stands for. Any other value is `(other)`."
    )

    @field_validator("values")
    @classmethod
    def _do_not_overlap(cls, values: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        owners: dict[str, str] = {}
        for name, members in values.items():
            if not members or name in (OTHER, NULL):
                raise ValueError(f"'{name}' needs at least one value, and a name other than {OTHER} or {NULL}")
            for member in members:
                if owners.setdefault(member, name) != name:
                    raise ValueError(f"'{member}' is in both {owners[member]} and {name}. Give one a group of its own")
        return values

    @property
    def name_of(self) -> Mapping[str, str]:
        return {member: name for name, members in self.values.items() for member in members}
