"""How reports look: `[style]`."""

from typing import Literal

from pydantic import Field, field_validator

from daybreak.config.base import ProjectPath, Section


class StyleSettings(Section):
    locale: str = Field("en_US", description="How numbers and dates are written, such as `en_GB` or `de_DE`.")
    paper: Literal["A4", "Letter"] = Field("A4", description="The PDF's page size.")
    accent: str = Field("#2457a6", pattern=r"^#[0-9a-fA-F]{6}$", description="The accent colour, as `#rrggbb`.")
    logo: ProjectPath | None = Field(None, description="A PNG or JPEG for the top of each report.")
    templates: ProjectPath | None = Field(None, description="A folder whose files override the built-in templates.")

    @field_validator("locale")
    @classmethod
    def _is_known(cls, name: str) -> str:
        from babel import Locale, UnknownLocaleError

        try:
            return str(Locale.parse(name.replace("-", "_")))
        except (UnknownLocaleError, ValueError):
            raise ValueError(f"'{name}' is not a locale. Use a language and a country, such as en_GB") from None

    @field_validator("templates")
    @classmethod
    def _is_a_folder(cls, path: ProjectPath | None) -> ProjectPath | None:
        if path and not path.is_dir():
            raise ValueError(f"{path} is not a folder. Create it, or remove this key")
        return path
