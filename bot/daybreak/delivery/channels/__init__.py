"""The registry of channels. A new one is a module in this package and a line in `CHANNELS`."""

from daybreak.config.channels import Recipients
from daybreak.config.project import Config
from daybreak.core.finding import Finding
from daybreak.delivery.channels.apprise import AppriseChannel, PagerChannel
from daybreak.delivery.channels.base import Channel
from daybreak.delivery.channels.email import EmailChannel
from daybreak.delivery.channels.slack import SlackChannel
from daybreak.delivery.channels.webhook import WebhookChannel

CHANNELS: list[type[Channel]] = [SlackChannel, WebhookChannel, EmailChannel, AppriseChannel, PagerChannel]


def channel_for(kind: str) -> type[Channel] | None:
    return next((channel for channel in CHANNELS if kind in channel.kinds), None)


def channels_by_recipient(recipients: Recipients) -> dict[str, type[Channel]]:
    return {name: channel for channel in CHANNELS for name in channel.addresses(recipients)}


def check_channels(config: Config) -> list[Finding]:
    everyone = [config.settings.owner, *config.reports.values()]
    findings: list[Finding] = []
    for channel in CHANNELS:
        addresses = sorted(pair for each in everyone for pair in channel.addresses(each).items())
        findings += channel(config.settings).check(dict(addresses))
    return findings
