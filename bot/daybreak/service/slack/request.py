"""A command or a click, as it crosses from the connection to the worker that answers it."""

from dataclasses import dataclass

from daybreak.render.messages import SlackMessage

ASK = "ask"
"""Begins the action id of a button that asks its value as a question."""


@dataclass(frozen=True)
class Request:
    user: str
    user_name: str
    channel: str
    text: str
    """What was typed after the command or, for a click, the incident's id."""
    button: str | None = None
    member_of: tuple[str, ...] = ()
    """In a direct message, the channels that the asker is in."""

    @property
    def author(self) -> str:
        """Who is recorded as having made a mute, mark or note. Names change, so the id stays beside it."""
        return f"{self.user_name} ({self.user})" if self.user_name else self.user


@dataclass(frozen=True)
class Answer:
    message: SlackMessage
    shared: bool = False
