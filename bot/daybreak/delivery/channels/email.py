"""Sends e-mail over SMTP, to one recipient at a time."""

import json
import smtplib
import ssl
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from email.message import EmailMessage
from email.utils import format_datetime
from functools import cached_property
from http.client import HTTPException
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import idna

from daybreak.anomalies.incident import Change
from daybreak.config.channels import EmailSettings, OAuthSettings, Recipients
from daybreak.core.finding import Finding, try_out
from daybreak.core.secrets import remember_secret
from daybreak.delivery.channels.base import TIMEOUT_SECONDS, Channel, Permanent, Temporary, Undelivered
from daybreak.render.messages import Email
from daybreak.state.outbox import Message, Payload

if TYPE_CHECKING:
    from daybreak.brief.model import Brief

_MAX_ATTACHMENT_BYTES = 15_000_000  # about 20 MB once encoded; Gmail refuses 25
_ACCEPTANCE_SECONDS = 600  # RFC 5321, 4.5.3.2.6: a client that waits less after the final dot causes duplicates


class _Smtp(smtplib.SMTP):
    has_sent_data = False
    """From then on, a failure leaves it unknown whether the server took the mail."""

    def data(self, msg: Any) -> tuple[int, bytes]:
        assert self.sock
        self.has_sent_data = True
        self.sock.settimeout(_ACCEPTANCE_SECONDS)
        reply = super().data(msg)
        self.sock.settimeout(TIMEOUT_SECONDS)
        return reply

    def login_in_utf8(self, user: str, password: str) -> None:
        """`login` takes only ASCII."""
        has_plain = "PLAIN" in self.esmtp_features.get("auth", "").upper().split()
        mechanism, answers = ("PLAIN", [f"\0{user}\0{password}"]) if has_plain else ("LOGIN", [user, password])
        code, text = self.docmd("AUTH", mechanism)
        for answer in answers:
            if code == 334:
                code, text = self.docmd(b64encode(answer.encode()).decode())
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, text)


class _SmtpOverTls(_Smtp, smtplib.SMTP_SSL):
    pass


class EmailChannel(Channel):
    kinds: ClassVar[Mapping[str, str]] = {"email": ""}
    parts = ("the digest", "the chart", "the PDF")

    @staticmethod
    def addresses(recipients: Recipients) -> dict[str, str]:
        return {address: address for address in recipients.email}

    def format_digest(self, brief: "Brief", pdf: Callable[[], bytes | None]) -> list[Payload]:
        from daybreak.render.email import report_email

        return [Payload.of("email", report_email(brief, self.settings.style), pdf())]

    def format_alert(self, brief: "Brief", changes: Sequence[Change]) -> None:
        return None

    def format_notice(self, paragraphs: Sequence[str]) -> Payload:
        subject = " ".join(paragraphs[0].split())
        return Payload.of("email", Email(subject=subject, text="\n\n".join(paragraphs), html=""))

    def send(self, message: Message, address: str, payload: Payload, thread: str | None) -> str:
        mime = self._build(message, Email.model_validate_json(payload.content), payload.attachment)
        with self._session() as server:
            server.send_message(mime, _punycoded(self._smtp.sender), [_punycoded(address)])
        return ""

    def check(self, recipients: Mapping[str, str]) -> list[Finding]:
        return [try_out("E-mail", self._check_server)] if self.settings.email else []

    @property
    def _smtp(self) -> EmailSettings:
        assert self.settings.email, "the config was checked to have [email] for its addresses"
        return self.settings.email

    def _check_server(self) -> str:
        with self._session():
            security = "without encryption" if self._smtp.security == "none" else "over verified TLS"
            signed_in = ", and signed in" if self._smtp.password or self._smtp.oauth else ""
            return f"Reached {self._smtp.host}:{self._smtp.port} {security}{signed_in}."

    @contextmanager
    def _session(self) -> Iterator[_Smtp]:
        """A connection that is encrypted and signed in. Failures inside it become `Undelivered`."""
        server = None
        try:
            server = self._connect()
            try:
                self._sign_in(server)
                yield server
            finally:
                # By now the mail may be accepted, and a failed QUIT must not make it look unsent.
                with suppress(OSError):
                    server.quit()
                server.close()
        except OSError as error:
            raise _classify(error, self._smtp, in_doubt=bool(server and server.has_sent_data)) from None

    def _connect(self) -> _Smtp:
        host, port = self._smtp.host, self._smtp.port
        if self._smtp.security == "tls":
            return _SmtpOverTls(host, port, timeout=TIMEOUT_SECONDS, context=self._tls)
        return _Smtp(host, port, timeout=TIMEOUT_SECONDS)

    def _sign_in(self, server: _Smtp) -> None:
        settings = self._smtp
        if settings.security == "starttls":
            server.starttls(context=self._tls)
        server.ehlo_or_helo_if_needed()
        user = settings.username or _punycoded(settings.sender)
        if settings.password:
            password = settings.password.get_secret_value()
            (server.login if (user + password).isascii() else server.login_in_utf8)(user, password)
        elif self._token:
            # The server sends a challenge only to explain a refusal, and expects an empty line in reply.
            bearer = f"user={user}\1auth=Bearer {self._token}\1\1"
            server.auth("XOAUTH2", lambda challenge=None: bearer if challenge is None else "")

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Without a context, smtplib does not verify the server's certificate."""
        try:
            return ssl.create_default_context(cafile=self._smtp.ca_file)
        except OSError as error:
            raise Permanent(f"email.ca_file cannot be read as PEM certificates: {error}.") from None

    @cached_property
    def _token(self) -> str | None:
        return _access_token(self._smtp.oauth) if self._smtp.oauth else None

    def _build(self, message: Message, email: Email, pdf: bytes | None) -> EmailMessage:
        mime, sender = EmailMessage(), _punycoded(self._smtp.sender)
        mime["From"], mime["To"], mime["Subject"] = sender, _punycoded(message.recipient), email.subject
        mime["Date"] = format_datetime(message.created_at)
        mime["Message-ID"] = f"<{message.key}@{sender.rpartition('@')[2]}>"
        mime["Auto-Submitted"] = "auto-generated"
        mime.set_content(email.text, cte="quoted-printable")
        if email.html:
            mime.add_alternative(email.html, subtype="html", cte="quoted-printable")
            *_, html = mime.iter_parts()
            for picture in email.pictures:
                cid = f"<{picture.name}>"
                html.add_related(picture.png, "image", "png", cid=cid, filename=picture.name, disposition="inline")
        if pdf and len(pdf) > _MAX_ATTACHMENT_BYTES:
            self.leave_out("the PDF", f"{message.pdf_name} is too large to attach.")
        elif pdf:
            mime.add_attachment(pdf, "application", "pdf", filename=message.pdf_name)
        return mime


def _punycoded(address: str) -> str:
    """Few servers take a domain that is not ASCII. Python's own codec would turn ß into ss, which is another domain."""
    name, _, domain = address.rpartition("@")
    try:
        return address if domain.isascii() else f"{name}@{idna.encode(domain, uts46=True).decode()}"
    except idna.IDNAError as error:
        raise Permanent(f"{address} has no valid domain ({error}). Correct the address.") from None


def _classify(error: OSError, settings: EmailSettings, *, in_doubt: bool) -> Undelivered:
    server = f"{settings.host}:{settings.port}"
    match error:
        case smtplib.SMTPRecipientsRefused():
            ((address, (code, text)),) = error.recipients.items()
            return _reply(code, text, f"{server} refused {address}", "Correct the address, or remove it.")
        case smtplib.SMTPAuthenticationError():
            fix = (
                "Check [email.oauth]. On Microsoft 365 the app needs SMTP.SendAsApp, and access to the mailbox."
                if settings.oauth
                else "Check email.password. Gmail needs an app password, and Microsoft 365 by default [email.oauth]."
            )
            return _reply(error.smtp_code, error.smtp_error, f"{server} refused the sign-in", fix)
        case smtplib.SMTPResponseException():
            fix = "Check that this account may send as email.sender."
            return _reply(error.smtp_code, error.smtp_error, f"{server} refused the mail", fix)
        case ssl.SSLCertVerificationError():
            return Permanent(f"{server} has a bad certificate: {error.verify_message} Check email.host or ca_file.")
        case smtplib.SMTPServerDisconnected():
            hint = "" if in_doubt else " If that goes on, check that email.security suits the port."
            return Temporary(f"{server} hung up or timed out: {error}.{hint}", in_doubt=in_doubt)
        case smtplib.SMTPException() | ssl.SSLError(reason="WRONG_VERSION_NUMBER"):
            return Permanent(f"{server} does not suit these settings: {error} Check email.security and email.port.")
    return Temporary(f"{server} could not be reached: {error}.", in_doubt=in_doubt)


def _reply(code: int, text: bytes | str, what: str, fix: str) -> Undelivered:
    reason = f"{what} ({code} {text.decode(errors='replace') if isinstance(text, bytes) else text})."
    return Permanent(f"{reason} {fix}") if code >= 500 else Temporary(reason)


def _access_token(oauth: OAuthSettings) -> str:
    """Trades the configured OAuth 2 credentials for a short-lived token."""
    form = {
        "grant_type": "refresh_token" if oauth.refresh_token else "client_credentials",
        "client_id": oauth.client_id,
        "client_secret": oauth.client_secret.get_secret_value(),
        "refresh_token": oauth.refresh_token and oauth.refresh_token.get_secret_value(),
        "scope": oauth.scope,
    }
    body = urlencode({name: value for name, value in form.items() if value}).encode()
    try:
        with urlopen(oauth.token_url, body, TIMEOUT_SECONDS) as reply:
            token: str = json.load(reply)["access_token"]
    except HTTPError as error:
        reason = f"The OAuth provider answered HTTP {error.code}: {error.read(200).decode(errors='replace')}"
        if error.code == 429 or error.code >= 500:
            raise Temporary(reason) from None
        raise Permanent(f"{reason}. Check [email.oauth].") from None
    except (OSError, HTTPException) as error:
        raise Temporary(f"The OAuth provider could not be reached: {error}.") from None
    except (ValueError, KeyError):
        raise Permanent("The OAuth provider sent no access token. Check email.oauth.token_url.") from None
    remember_secret(token)
    return token
