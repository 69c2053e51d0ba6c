"""A real SMTP server on the loopback interface, with a certificate from a throwaway authority."""

import asyncio
import email
import email.policy
import logging
import ssl
import time
from base64 import b64decode
from collections import defaultdict, deque

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.network import free_port

SENDER, PASSWORD, ACCESS_TOKEN = "daybreak@example.com", "smtp-password", "oauth-access-token"

logging.getLogger("mail.log").setLevel(logging.CRITICAL)


class FakeSmtp:
    """A fault is an SMTP reply that refuses the recipient, `drop`, or `stored_drop`: keep the mail, then hang up."""

    def __init__(self, folder, security="starttls", certified_for="127.0.0.1", sign_in=False, **options):
        self.messages, self.calls = [], []
        self.password, self.seconds_to_accept = PASSWORD, 0
        self.chaos = lambda address: None
        self._faults = defaultdict(deque)
        self.port = free_port()
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(certified_for).configure_cert(context)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        self.config = (
            f'[email]\nhost = "127.0.0.1"\nport = {self.port}\nsecurity = "{security}"\nsender = "{SENDER}"\n'
            f'ca_file = "{folder / "ca.pem"}"\n'
        )
        tls = {"starttls": {"tls_context": context, "require_starttls": True}, "tls": {"ssl_context": context}}
        self._controller = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            server_hostname="localhost",
            ready_timeout=60,
            authenticator=self._check_password,
            auth_required=sign_in,
            **tls.get(security, {}) | options,
        )

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def fail(self, address, *faults):
        self._faults[address].extend(faults)

    def inbox(self, address):
        return [message for message in self.messages if message["X-Delivered-To"] == address]

    def _check_password(self, server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == self.password.encode(), handled=False)

    async def auth_XOAUTH2(self, server, arguments):
        expected = f"user={SENDER}\1auth=Bearer {ACCESS_TOKEN}\1\1".encode()
        return AuthResult(success=b64decode(arguments[1]) == expected, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.fault = (self._faults[address].popleft() if self._faults[address] else self.chaos(address)) or ""
        self.calls.append((address, envelope.fault))
        if envelope.fault[:1].isdigit():
            return envelope.fault
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if envelope.fault != "drop":
            for address in envelope.rcpt_tos:
                message = email.message_from_bytes(envelope.content, policy=email.policy.default)
                message["X-Delivered-To"] = address
                message.fault, message.received = envelope.fault, time.monotonic()
                self.messages.append(message)
        await asyncio.sleep(self.seconds_to_accept)
        if envelope.fault:
            server.transport.abort()
        return "250 OK"
