"""Tests the ways out, for `check`. Nothing is sent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from daybreak.config.channels import EmailSettings
from daybreak.core.errors import DaybreakError
from daybreak.core.secrets import redact
from daybreak.delivery.mail import Mailer
from daybreak.delivery.recipients import webhook_name
from daybreak.delivery.slack import check_channel, check_socket_mode, check_token, web_client
from daybreak.pipeline.project import Project


@dataclass(frozen=True)
class ChannelCheck:
    subject: str
    ok: bool
    detail: str


def check_channels(project: Project) -> list[ChannelCheck]:
    settings, checks = project.settings, []
    everyone = [settings.owner, *project.config.reports.values()]
    if settings.slack:
        client = web_client(settings.slack)
        checks.append(_check("Slack", partial(check_token, client)))
        channels = {channel: None for recipients in everyone for channel in recipients.slack if checks[0].ok}
        checks += [_check(f"Slack {channel}", partial(check_channel, client, channel)) for channel in channels]
        if settings.slack.app_token:
            token = settings.slack.app_token.get_secret_value()
            checks.append(_check("Slack commands", partial(check_socket_mode, client, token)))
    for name in {webhook_name(url): None for recipients in everyone for url in recipients.webhooks}:
        checks.append(ChannelCheck(f"Slack {name}", True, "Not tested: a webhook can be tested only by posting."))
    if settings.email:
        checks.append(_check("E-mail", partial(_check_smtp, settings.email)))
    return checks


def _check(subject: str, test: Callable[[], str]) -> ChannelCheck:
    try:
        return ChannelCheck(subject, True, test())
    except DaybreakError as error:
        return ChannelCheck(subject, False, redact(str(error)))


def _check_smtp(settings: EmailSettings) -> str:
    with Mailer(settings).session():
        security = "without encryption" if settings.security == "none" else "over verified TLS"
        signed_in = ", and signed in" if settings.password or settings.oauth else ""
        return f"Reached {settings.host}:{settings.port} {security}{signed_in}."
