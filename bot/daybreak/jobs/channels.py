"""Tests the ways out, for `check`. Nothing is sent."""

from functools import partial

from daybreak.config.channels import EmailSettings
from daybreak.delivery.mail import Mailer
from daybreak.delivery.recipients import webhook_name
from daybreak.delivery.slack import check_channel, check_socket_mode, check_token, web_client
from daybreak.jobs.finding import Finding, try_out
from daybreak.project import Project


def check_channels(project: Project) -> list[Finding]:
    settings, checks = project.settings, []
    everyone = [settings.owner, *project.config.reports.values()]
    if settings.slack:
        client = web_client(settings.slack)
        checks.append(try_out("Slack", partial(check_token, client)))
        channels = {channel: None for recipients in everyone for channel in recipients.slack if checks[0].ok}
        checks += [try_out(f"Slack {channel}", partial(check_channel, client, channel)) for channel in channels]
        if settings.slack.app_token:
            token = settings.slack.app_token.get_secret_value()
            checks.append(try_out("Slack commands", partial(check_socket_mode, client, token)))
    for name in {webhook_name(url): None for recipients in everyone for url in recipients.webhooks}:
        checks.append(Finding("ok", f"Slack {name}", "Not tested: a webhook can be tested only by posting."))
    if settings.email:
        checks.append(try_out("E-mail", partial(_check_smtp, settings.email)))
    return checks


def _check_smtp(settings: EmailSettings) -> str:
    with Mailer(settings).session():
        security = "without encryption" if settings.security == "none" else "over verified TLS"
        signed_in = ", and signed in" if settings.password or settings.oauth else ""
        return f"Reached {settings.host}:{settings.port} {security}{signed_in}."
