"""The registry of channels. A new one is a module in this package and a line in `CHANNELS`."""

from daybreak.config.channels import Recipients
from daybreak.config.project import Config
from daybreak.core.finding import Finding
from daybreak.delivery.channels.base import Channel
from daybreak.delivery.channels.email import EmailChannel
from daybreak.delivery.channels.slack import SlackChannel
from daybreak.delivery.channels.webhook import WebhookChannel

CHANNELS: list[type[Channel]] = [SlackChannel, WebhookChannel, EmailChannel]


def channel_for(kind: str) -> type[Channel] | None:
    return next((channel for channel in CHANNELS if kind in channel.kinds), None)


def channels_by_recipient(recipients: Recipients) -> dict[str, type[Channel]]:
    return {name: channel for channel in CHANNELS for name in channel.addresses(recipients)}


def check_channels(config: Config) -> list[Finding]:
    everyone = [config.settings.owner, *config.reports.values()]
    names = {channel: sorted({name for each in everyone for name in channel.addresses(each)}) for channel in CHANNELS}
    return [finding for channel in CHANNELS for finding in channel(config.settings).check(names[channel])]
