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


def addresses_by_channel(config: Config) -> dict[type[Channel], dict[str, str]]:
    """Those of every report's recipients and of the owner, by name."""
    everyone = [*config.reports.values(), config.settings.owner]
    return {channel: {n: a for each in everyone for n, a in channel.addresses(each).items()} for channel in CHANNELS}


def check_channels(config: Config) -> list[Finding]:
    findings: list[Finding] = []
    for channel, addresses in addresses_by_channel(config).items():
        findings += channel(config.settings).check(dict(sorted(addresses.items())))
    return findings
