"""How reports look: `[style]`."""

from typing import Literal

from pydantic import Field

from daybreak.config.base import ProjectPath, Section


class StyleSettings(Section):
    locale: str = Field("en_US", description="How numbers and dates are written.")
    paper: Literal["A4", "Letter"] = Field("A4", description="The PDF's page size.")
    accent: str = Field("#2457a6", pattern=r"^#[0-9a-fA-F]{6}$", description="The accent colour.")
    logo: ProjectPath | None = Field(None, description="A PNG or JPEG for the top of each report.")
    templates: ProjectPath | None = Field(None, description="A folder whose files override the built-in templates.")
