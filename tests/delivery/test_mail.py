import json
from contextlib import closing
from urllib.parse import parse_qsl

import pytest

from daybreak.config.channels import EmailSettings
from daybreak.core.errors import ConfigError
from daybreak.delivery.channels import check_channels
from daybreak.delivery.channels import email as email_channel
from daybreak.jobs.resend import resend
from daybreak.render.messages import Email, Picture
from daybreak.service.http import Endpoint
from daybreak.state.outbox import Draft, Payload
from tests.support.network import free_port
from tests.support.smtp import ACCESS_TOKEN, PASSWORD, FakeSmtp

ANN, BOB, OWNER = "ann@example.com", "bob@example.com", "owner@example.com"
REPORT = f'email = ["{ANN}", "{BOB}"]'
EMAIL = Email(
    subject="Acme · all is well",
    text="Orders 1,200",
    html='<p>Orders 1,200</p><img src="cid:chart.png">',
    pictures=(Picture(name="chart.png", description="A chart", png=b"\x89PNG"),),
)


def mail(address=ANN):
    return Draft(address, Payload.of("email", EMAIL, b"%PDF"))


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_a_mail_has_text_html_its_chart_and_the_pdf(make_outbox, tmp_path, security):
    with FakeSmtp(tmp_path, security) as smtp:
        make_outbox(smtp.config, REPORT).send(mail())
    (message,) = smtp.messages
    parts = {part.get_content_type(): part for part in message.walk()}
    assert (message["Subject"], message["To"]) == (EMAIL.subject, ANN)
    assert parts["text/plain"].get_content().strip() == EMAIL.text
    assert parts["text/html"].get_content().strip() == EMAIL.html
    assert parts["image/png"]["Content-ID"] == "<chart.png>" and "multipart/related" in parts
    assert parts["application/pdf"].get_filename() == "daily-2026-03-10.pdf"


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_a_certificate_for_another_name_is_refused(make_outbox, tmp_path, security):
    with FakeSmtp(tmp_path, security, certified_for="elsewhere.example.com") as smtp:
        (record,) = make_outbox(smtp.config, REPORT).send(mail())
    assert "bad certificate" in record.detail and not smtp.messages


def test_a_certificate_from_an_unknown_authority_is_refused(make_outbox, smtp):
    (record,) = make_outbox(smtp.config.partition("ca_file")[0], REPORT).send(mail())
    assert "bad certificate" in record.detail and not smtp.messages


def test_a_server_without_starttls_gets_nothing(make_outbox, tmp_path):
    with FakeSmtp(tmp_path, "none") as smtp:
        (record,) = make_outbox(smtp.config.replace('"none"', '"starttls"'), REPORT).send(mail())
    assert "email.security" in record.detail and not smtp.messages


def test_one_refused_recipient_neither_blocks_nor_repeats_another(make_outbox, smtp):
    smtp.fail(ANN, "451 Try later", "550 No such user")
    records = make_outbox(f'{smtp.config}[owner]\nemail = ["{OWNER}"]', REPORT).send(mail(ANN), mail(BOB))
    assert [(record.status, record.attempts) for record in records] == [("failed", 2), ("sent", 1)]
    assert len(smtp.inbox(BOB)) == 1
    assert f"refused {ANN} (550 No such user)" in smtp.inbox(OWNER)[0].get_content()


def test_a_mail_that_is_sent_again_keeps_its_message_id(make_outbox, smtp):
    smtp.fail(ANN, "stored_drop")
    make_outbox(smtp.config, REPORT).send(mail(ANN), mail(BOB))
    first, second = (message["Message-ID"] for message in smtp.inbox(ANN))
    assert first == second != smtp.inbox(BOB)[0]["Message-ID"]


@pytest.mark.parametrize(("password", "status"), [(PASSWORD, "sent"), ("wrong-password", "failed")])
def test_signing_in_by_password(make_outbox, tmp_path, password, status):
    with FakeSmtp(tmp_path, sign_in=True) as smtp:
        outbox = make_outbox(f'{smtp.config}password = "{password}"', REPORT)
        (check,) = check_channels(outbox.project.config)
        assert check.ok == (status == "sent") and not smtp.messages
        (record,) = outbox.send(mail())
    assert record.status == status and password not in record.detail


@pytest.mark.parametrize(
    ("line", "grant", "reply", "outcome"),
    [
        ('refresh_token = "long-lived"', "refresh_token", (200, {"access_token": ACCESS_TOKEN}), ""),
        ('scope = "mail"', "client_credentials", (200, {"access_token": ACCESS_TOKEN}), ""),
        ("", "client_credentials", (200, {"access_token": "another-token"}), "SMTP.SendAsApp"),
        ("", "client_credentials", (400, {"error": "invalid_client"}), "invalid_client"),
    ],
)
def test_signing_in_by_oauth(make_outbox, tmp_path, line, grant, reply, outcome):
    forms = []

    def token(_, body):
        forms.append(dict(parse_qsl(body)))
        return reply[0], "application/json", json.dumps(reply[1])

    with FakeSmtp(tmp_path, sign_in=True) as smtp, closing(Endpoint("127.0.0.1", 0, "POST", "/t", token)) as provider:
        oauth = f'token_url = "http://127.0.0.1:{provider.server_port}/t"\nclient_id = "app"\nclient_secret = "s3cret"'
        (record,) = make_outbox(f"{smtp.config}[email.oauth]\n{oauth}\n{line}", REPORT).send(mail())
    assert (forms[0]["grant_type"], forms[0]["client_secret"]) == (grant, "s3cret")
    assert outcome in record.detail and len(smtp.messages) == (not outcome)


def test_a_password_is_never_sent_in_the_clear(make_outbox):
    config = '[email]\nhost = "mail.invalid"\nsecurity = "none"\nsender = "a@example.com"\npassword = "secret-word"'
    with pytest.raises(ConfigError, match="in the clear"):
        make_outbox(config, REPORT)


def test_a_mail_that_is_never_confirmed_goes_three_times_and_the_owner_is_told(make_outbox, smtp):
    smtp.fail(ANN, "451 Try later", "stored_drop", "451 Try later", *["stored_drop"] * 3)
    outbox = make_outbox(f'{smtp.config}[owner]\nemail = ["{OWNER}"]', REPORT)
    assert outbox.send(mail())[0].status == "failed"
    assert len(smtp.inbox(ANN)) == 3
    (notice,) = smtp.inbox(OWNER)
    assert "may not have been delivered" in notice["Subject"]
    assert f"{ANN} was sent 3 times and never confirmed" in notice.get_content()
    resend(outbox.project, None)
    assert outbox.send()[0].status == "sent"


def test_an_outage_uses_up_no_repeats(make_outbox, smtp):
    outbox = make_outbox(smtp.config.replace(str(smtp.port), str(free_port())), REPORT, poll=0.001)
    outbox.add(mail())
    while outbox.records()[0].attempts < 5:
        outbox.try_once()
        assert outbox.records()[0].status == "pending"
    assert make_outbox(smtp.config, REPORT).send()[0].status == "sent"


def test_a_server_that_is_slow_to_accept_gets_one_copy(make_outbox, smtp, monkeypatch):
    monkeypatch.setattr(email_channel, "TIMEOUT_SECONDS", 0.5)
    smtp.seconds_to_accept = 1
    assert make_outbox(smtp.config, REPORT).send(mail())[0].status == "sent"
    assert len(smtp.messages) == 1


def test_port_465_begins_with_tls():
    keys = {"host": "mail.invalid", "sender": ANN}
    assert [EmailSettings(**keys, port=port).security for port in (465, "465", 587)] == ["tls", "tls", "starttls"]


@pytest.mark.parametrize("not_offered", ["PLAIN", "LOGIN"])
@pytest.mark.parametrize(("password", "copies"), [("pässwörd-日本", 1), ("pässwörd-wrong", 0)])
def test_a_password_need_not_be_ascii(make_outbox, tmp_path, not_offered, password, copies):
    with FakeSmtp(tmp_path, sign_in=True, auth_exclude_mechanism=[not_offered]) as smtp:
        smtp.password = "pässwörd-日本"
        (record,) = make_outbox(f'{smtp.config}password = "{password}"', REPORT).send(mail())
    assert len(smtp.messages) == copies
    assert ("Microsoft 365 by default [email.oauth]" in record.detail) == (not copies)


def test_a_domain_need_not_be_ascii(make_outbox, tmp_path):
    with FakeSmtp(tmp_path, enable_SMTPUTF8=False) as smtp:
        config = smtp.config.replace("@example.com", "@bücher.example")
        make_outbox(config, 'email = ["ann@straße.example"]').send(mail("ann@straße.example"))
    (message,) = smtp.inbox("ann@xn--strae-oqa.example")
    assert (message["From"], message["To"]) == ("daybreak@xn--bcher-kva.example", "ann@xn--strae-oqa.example")
