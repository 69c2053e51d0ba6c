"""The base class and field types that all sections share."""

import re
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, SecretStr, StringConstraints, ValidationInfo

from daybreak.core.errors import suggest
from daybreak.core.secrets import remember_credentials, remember_secret


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    def require_one_of(self, *keys: str) -> None:
        if sum(getattr(self, key) is not None for key in keys) != 1:
            raise ValueError(f"set exactly one of {', '.join(keys)}")


def _secret(value: SecretStr) -> SecretStr:
    remember_secret(value.get_secret_value())
    return value


def _database_url(value: SecretStr) -> SecretStr:
    url = value.get_secret_value()
    if "://" not in url:
        raise ValueError("use a SQLAlchemy URL, such as postgresql://user:password@host/database")
    remember_credentials(url)
    # No host's name has an @, so any before the last belongs to the user or the password.
    url = re.sub(r"(?<=://)[^/?]*(?=@)", lambda found: found[0].replace("@", "%40"), url, count=1)
    # Hosting services hand out postgres://, a name that SQLAlchemy has dropped.
    return SecretStr(re.sub(r"^postgres(?=[:+])", "postgresql", url))


def _resolve(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / path.expanduser()


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"'{name}' is not a time zone. {suggest(name, available_timezones())}") from None
    return name


def _address(text: str) -> str:
    name, _, domain = text.rpartition("@")
    if not name or not domain or any(mark.isspace() or mark in "<>,;" for mark in text):
        raise ValueError(f"{text!r} is not one e-mail address. Write it as name@example.com")
    return text


Secret = Annotated[SecretStr, AfterValidator(_secret)]
DatabaseUrl = Annotated[SecretStr, AfterValidator(_database_url)]
ProjectPath = Annotated[Path, AfterValidator(_resolve)]
"""A path that resolves against the folder of the main config file."""
TimeZone = Annotated[str, AfterValidator(_zone)]
Address = Annotated[str, AfterValidator(_address)]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]
