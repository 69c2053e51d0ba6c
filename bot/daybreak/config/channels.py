"""How messages leave and the service runs: `[slack]`, `[email]`, `[owner]`, `[state]` and `[service]`."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from daybreak.config.base import Address, DatabaseUrl, Secret, Section

ChannelId = Annotated[str, StringConstraints(pattern=r"^[CGDZ][A-Z0-9]{8,}$")]


class Recipients(Section):
    slack: tuple[ChannelId, ...] = Field((), description="Slack channel ids.")
    webhooks: tuple[Secret, ...] = Field((), description="Slack incoming-webhook URLs.")
    email: tuple[Address, ...] = Field((), description="E-mail addresses.")


class SlackSettings(Section):
    bot_token: Secret = Field(description="The bot's `xoxb-` token.")
    app_token: Secret | None = Field(None, description="An `xapp-` token, for commands over Socket Mode.")
    signing_secret: Secret | None = Field(None, description="The signing secret, for commands over HTTP.")
    port: int = Field(3000, description="The port for commands over HTTP.")
    api_url: str = Field("https://slack.com/api/", description="Slack's API address.")


class EmailSettings(Section):
    host: str = Field(description="The SMTP server.")
    port: int = Field(587, description="Its port.")
    security: Literal["starttls", "tls", "none"] = Field("starttls", description="Certificates are always verified.")
    sender: Address = Field(description="The From address.")
    username: str | None = Field(None, description="The account to sign in as.")
    password: Secret | None = Field(None, description="Its password.")


class StateSettings(Section):
    url: DatabaseUrl | None = Field(None, description="A PostgreSQL URL, for replicas. The default is a SQLite file.")


class ServiceSettings(Section):
    run_timeout_seconds: float = Field(1800, gt=0, description="How long one run may take.")
