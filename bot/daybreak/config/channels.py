"""How messages leave and the service runs: `[slack]`, `[email]`, `[owner]`, `[state]` and `[service]`."""

import hashlib
from datetime import timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, StringConstraints, model_validator

from daybreak.config.base import Address, DatabaseUrl, ProjectPath, Secret, Section

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
PAGERDUTY = "pagerduty://"
_APPRISE_SCHEMES = ("https", "workflows", "gchat", "discord", "feishu", "dingtalk", "pagerduty", "json", "jsons")


def _web_address(url: SecretStr) -> SecretStr:
    parts = urlsplit(url.get_secret_value())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("use a full address that starts with https://")
    # urllib cannot request either, and its errors would quote the secret part.
    if "@" in parts.netloc or len(url.get_secret_value().split()) > 1:
        raise ValueError("use an address with no spaces and no user:password@")
    return url


def _apprise_url(url: SecretStr) -> SecretStr:
    text = url.get_secret_value()
    if text.partition("://")[0].lower() not in _APPRISE_SCHEMES or len(text.split()) > 1:
        raise ValueError(f"use one URL that starts with any of {', '.join(f'{s}://' for s in _APPRISE_SCHEMES)}")
    return url


def _encrypted(url: str) -> str:
    parts = urlsplit(url)
    if not parts.hostname or not (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)):
        raise ValueError("use an address that starts with https://, because credentials are sent to it")
    return url


def _user_id(text: str) -> str:
    if not (text[:1] in ("U", "W") and len(text) > 8 and text.isalnum() and text.isupper()):
        raise ValueError("use a member id, such as U0123456789, from 'Copy member ID' in the person's profile")
    return text


ChannelId = Annotated[str, StringConstraints(pattern=r"^[CGDZ][A-Z0-9]{8,}$")]
UserId = Annotated[str, AfterValidator(_user_id)]
SecretUrl = Annotated[Secret, AfterValidator(_web_address)]
AppriseUrl = Annotated[Secret, AfterValidator(_apprise_url)]
EncryptedUrl = Annotated[str, AfterValidator(_encrypted)]
Port = Annotated[int, Field(gt=0, lt=65536)]


def webhook_name(url: SecretStr) -> str:
    """Stands for the URL, which is a secret."""
    return f"webhook {hashlib.sha256(url.get_secret_value().encode()).hexdigest()[:8]}"


def apprise_name(url: SecretStr) -> str:
    """Such as `discord webhook 5f1c09aa`."""
    return f"{url.get_secret_value().partition('://')[0].lower()} {webhook_name(url)}"


class Recipients(Section):
    slack: tuple[ChannelId, ...] = Field((), description="Slack channel ids.")
    webhooks: tuple[SecretUrl, ...] = Field((), description="Slack incoming-webhook URLs.")
    email: tuple[Address, ...] = Field((), description="E-mail addresses.")
    apprise: tuple[AppriseUrl, ...] = Field(
        (), description="URLs for Teams, Google Chat, Discord, Feishu, DingTalk, PagerDuty or plain JSON."
    )

    @property
    def names(self) -> tuple[str, ...]:
        """As the state and the logs know them."""
        return (*self.slack, *map(webhook_name, self.webhooks), *self.email, *map(apprise_name, self.apprise))

    @property
    def has_recipients(self) -> bool:
        return bool(self.names)


class SlackSettings(Section):
    bot_token: Secret = Field(description="The bot's `xoxb-` token.")
    app_token: Secret | None = Field(None, description="An `xapp-` token, for commands over Socket Mode.")
    signing_secret: Secret | None = Field(None, description="The signing secret, for commands over HTTP.")
    port: Port = Field(3000, description="The port for commands over HTTP.")
    api_url: EncryptedUrl = Field("https://slack.com/api/", description="Slack's API address.")
    full_access: tuple[UserId, ...] = Field((), description="Members who may ask about every metric, from anywhere.")
    editors: tuple[UserId, ...] | None = Field(
        None, description="The only members who may mute, mark and note. By default anyone may, for what they can see."
    )
    commands_per_minute: int = Field(20, gt=0, description="How many commands and clicks one member may send.")

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if self.app_token and self.signing_secret:
            raise ValueError("set app_token for Socket Mode or signing_secret for HTTP, not both")
        return self

    @property
    def takes_commands(self) -> bool:
        return bool(self.app_token or self.signing_secret)


class OAuthSettings(Section):
    token_url: EncryptedUrl = Field(description="The provider's token endpoint.")
    client_id: str = Field(description="The application's id.")
    client_secret: Secret = Field(description="The application's secret.")
    refresh_token: Secret | None = Field(None, description="A user's token. Without one, the application signs in.")
    scope: str | None = Field(None, description="The scope to ask for.")


class EmailSettings(Section):
    host: str = Field(description="The SMTP server.")
    port: Port = Field(587, description="Its port.")
    security: Literal["starttls", "tls", "none"] = Field(
        "starttls", description="On port 465 the default is `tls`. Certificates are always verified."
    )
    ca_file: ProjectPath | None = Field(None, description="A PEM file of authorities to trust, for a private server.")
    sender: Address = Field(description="The From address.")
    username: str | None = Field(None, description="The account to sign in as. The default is the sender.")
    password: Secret | None = Field(None, description="Its password.")
    oauth: OAuthSettings | None = Field(None, description="Signs in by OAuth 2, in place of a password.")

    @model_validator(mode="before")
    @classmethod
    def _infer_security(cls, keys: Any) -> Any:
        """A server on port 465 says nothing until TLS begins, so waiting for its greeting would hang."""
        return {"security": "tls"} | keys if isinstance(keys, dict) and str(keys.get("port")) == "465" else keys

    @model_validator(mode="after")
    def _signs_in_safely(self) -> Self:
        if self.password and self.oauth:
            raise ValueError("set password or [email.oauth], not both")
        if self.username and not (self.password or self.oauth):
            raise ValueError("username needs a password or [email.oauth]")
        if (self.password or self.oauth) and self.security == "none" and self.host not in _LOOPBACK:
            raise ValueError("security = 'none' would send the credentials in the clear. Use 'starttls' or 'tls'")
        return self


class StateSettings(Section):
    url: DatabaseUrl | None = Field(None, description="A PostgreSQL URL, for replicas. The default is a SQLite file.")
    same_as: str | None = Field(
        None, description="The config file that a refusal names, if this config is the same project after all."
    )


class ServiceSettings(Section):
    run_timeout_seconds: float = Field(1800, gt=0, description="How long one attempt at a report may take.")
    retrain_timeout_seconds: float = Field(14400, gt=0, description="How long retraining `[repeat]` may take.")
    run_attempts: int = Field(5, gt=0, description="How often a report is tried before the owner is told.")
    retry_seconds: float = Field(15, gt=0, description="The first pause after a failed run or send. It doubles.")
    late_data_minutes: float = Field(60, ge=0, description="How long a report waits for late data before it goes out.")
    delivery_hours: float = Field(24, gt=0, description="How long a message is retried before the owner is told.")
    lease_seconds: float = Field(60, gt=0, description="How long after a process dies another may take up its work.")
    poll_seconds: float = Field(5, gt=0, description="How often `serve` looks for retries and changed settings.")
    shutdown_seconds: float = Field(20, ge=0, description="How long a run may go on after SIGTERM.")
    host: str = Field("127.0.0.1", description="The interface for the health endpoint and for commands over HTTP.")
    health_port: Port | None = Field(None, description="Serves `/health` on this port.")
    heartbeat_url: SecretUrl | None = Field(None, description="Requested every minute while the service is healthy.")
    keep_days: int = Field(90, ge=35, description="How long report files and sent messages are kept.")

    def pause_after(self, failures: int) -> timedelta:
        """The back-off, which levels out at 64 times the first pause."""
        return timedelta(seconds=self.retry_seconds * 2 ** min(failures - 1, 6))

    @property
    def message_lifetime(self) -> timedelta:
        return timedelta(hours=self.delivery_hours)
