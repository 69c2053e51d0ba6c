"""Sends e-mail over SMTP, to one recipient at a time."""

import logging
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.message import EmailMessage
from email.utils import format_datetime
from functools import cached_property

from daybreak.config.channels import EmailSettings
from daybreak.delivery.failure import TIMEOUT_SECONDS, Permanent, Temporary, Undelivered
from daybreak.delivery.oauth import access_token
from daybreak.render.messages import Email
from daybreak.state.outbox import Message

log = logging.getLogger(__name__)

_MAX_ATTACHMENT_BYTES = 15_000_000  # about 20 MB once encoded; Gmail refuses 25


class Mailer:
    def __init__(self, settings: EmailSettings) -> None:
        self._settings = settings

    def send(self, message: Message, email: Email, pdf: bytes | None) -> None:
        mime = self._build(message, email, pdf)
        with self.session() as server:
            server.send_message(mime, self._settings.sender, [message.recipient])

    @contextmanager
    def session(self) -> Iterator[smtplib.SMTP]:
        """A connection that is encrypted and signed in. Failures inside it become `Undelivered`."""
        try:
            server = self._connect()
            try:
                self._sign_in(server)
                yield server
            finally:
                # By now the mail may be accepted, and a rude goodbye must not make it look unsent.
                with suppress(OSError):
                    server.quit()
                server.close()
        except OSError as error:
            raise _classify(error, self._settings) from None

    def _connect(self) -> smtplib.SMTP:
        host, port = self._settings.host, self._settings.port
        if self._settings.security == "tls":
            return smtplib.SMTP_SSL(host, port, timeout=TIMEOUT_SECONDS, context=self._tls)
        return smtplib.SMTP(host, port, timeout=TIMEOUT_SECONDS)

    def _sign_in(self, server: smtplib.SMTP) -> None:
        settings = self._settings
        if settings.security == "starttls":
            server.starttls(context=self._tls)
        server.ehlo_or_helo_if_needed()
        user = settings.username or settings.sender
        if settings.password:
            server.login(user, settings.password.get_secret_value())
        elif self._token:
            # A challenge is the server's account of a refusal, and it wants an empty line back.
            bearer = f"user={user}\1auth=Bearer {self._token}\1\1"
            server.auth("XOAUTH2", lambda challenge=None: bearer if challenge is None else "")

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Left to itself, smtplib verifies nothing."""
        try:
            return ssl.create_default_context(cafile=self._settings.ca_file)
        except OSError as error:
            raise Permanent(f"email.ca_file cannot be read as PEM certificates: {error}.") from None

    @cached_property
    def _token(self) -> str | None:
        return access_token(self._settings.oauth) if self._settings.oauth else None

    def _build(self, message: Message, email: Email, pdf: bytes | None) -> EmailMessage:
        mime = EmailMessage()
        mime["From"], mime["To"], mime["Subject"] = self._settings.sender, message.recipient, email.subject
        mime["Date"] = format_datetime(message.created_at)
        mime["Message-ID"] = f"<{message.key}@{self._settings.sender.rpartition('@')[2]}>"
        mime["Auto-Submitted"] = "auto-generated"
        mime.set_content(email.text, cte="quoted-printable")
        if email.html:
            mime.add_alternative(email.html, subtype="html", cte="quoted-printable")
            *_, html = mime.iter_parts()
            for picture in email.pictures:
                cid = f"<{picture.name}>"
                html.add_related(picture.png, "image", "png", cid=cid, filename=picture.name, disposition="inline")
        if pdf and len(pdf) > _MAX_ATTACHMENT_BYTES:
            log.warning("%s is too large to attach, so the mail goes without it.", message.pdf_name)
        elif pdf:
            mime.add_attachment(pdf, "application", "pdf", filename=message.pdf_name)
        return mime


def _classify(error: OSError, settings: EmailSettings) -> Undelivered:
    server = f"{settings.host}:{settings.port}"
    match error:
        case smtplib.SMTPRecipientsRefused():
            ((address, (code, text)),) = error.recipients.items()
            return _reply(code, text, f"{server} refused {address}", "Correct the address, or remove it.")
        case smtplib.SMTPAuthenticationError():
            fix = "Check the credentials in [email]. Gmail and Microsoft 365 need an app password or OAuth."
            return _reply(error.smtp_code, error.smtp_error, f"{server} refused the sign-in", fix)
        case smtplib.SMTPResponseException():
            fix = "Check that this account may send as email.sender."
            return _reply(error.smtp_code, error.smtp_error, f"{server} refused the mail", fix)
        case ssl.SSLCertVerificationError():
            return Permanent(f"{server} has a bad certificate: {error.verify_message} Check email.host or ca_file.")
        case smtplib.SMTPServerDisconnected():
            return Temporary(f"{server} hung up or timed out: {error}.", in_doubt=True)
        case smtplib.SMTPException() | ssl.SSLError(reason="WRONG_VERSION_NUMBER"):
            return Permanent(f"{server} does not suit these settings: {error} Check email.security and email.port.")
    return Temporary(f"{server} could not be reached: {error}.", in_doubt=True)


def _reply(code: int, text: bytes | str, what: str, fix: str) -> Undelivered:
    reason = f"{what} ({code} {text.decode(errors='replace') if isinstance(text, bytes) else text})."
    return Permanent(f"{reason} {fix}") if code >= 500 else Temporary(reason)
