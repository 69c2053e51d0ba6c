"""The real Apprise against one loopback server, to which every request is redirected before it is sent."""

import json
import logging
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest
import requests
import time_machine

from daybreak.delivery.channels import channels_by_recipient, check_channels
from daybreak.delivery.channels.base import Permanent, Temporary
from daybreak.jobs.run import run_report
from daybreak.reporting import build
from daybreak.state.outbox import Message
from tests.support.network import free_port
from tests.support.shops import DAY, morning_after, open_shop, write_orders

SECRET = "s3cretT0kenAbCdEfGh12345"
URLS = {
    "teams.example.com": f"workflows://teams.example.com/3a1b2c/{SECRET}",
    "chat.googleapis.com": f"https://chat.googleapis.com/v1/spaces/AAA/messages?key=k1&token={SECRET}",
    "discord.com": f"https://discord.com/api/webhooks/1234567890/{SECRET}",
    "open.feishu.cn": f"feishu://{SECRET}",
    "oapi.dingtalk.com": f"dingtalk://{SECRET}",
    "events.pagerduty.com": f"pagerduty://{SECRET}@apikey123",
    "hooks.example.com": f"jsons://hooks.example.com/{SECRET}",
}
HOSTILE = "@everyone <at>ann</at> <users/all> <@123> [x](https://a.example) b.example **b** _i_ `c` ||s|| &lt;"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path.split("/")[1], body))
        if self.server.status:
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(json.dumps({"code": self.server.code, "errcode": self.server.code}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def fake(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.code, server.port = [], 200, 0, server.server_port
        send = requests.adapters.HTTPAdapter.send

        def redirected(adapter, request, **options):
            parts = urlsplit(request.url)
            request.url = f"http://127.0.0.1:{server.port}/{parts.hostname}{parts.path}?{parts.query}"
            return send(adapter, request, **options | {"proxies": {}})

        monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", redirected)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def shop(folder, *urls):
    return open_shop(folder, daily=f'apprise = {json.dumps(urls)}\nsections = ["metrics"]')


def notify(folder, url, text):
    project = shop(folder, url)
    report = project.config.report("daily")
    ((name, kind),) = channels_by_recipient(report).items()
    channel = kind(project.settings)
    payload = channel.format_notice([text])
    channel.send(Message.unstored("test", "2026-03-10", name, payload.kind), url, payload, None)


def texts(value):
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in texts(item)]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize("host", URLS)
def test_data_stays_text_in_one_message_of_a_size_that_fits(tmp_path, fake, host):
    notify(tmp_path, URLS[host], HOSTILE + " long" * 2000)
    ((reached, body),) = fake.posts
    (text,) = (text for text in texts(body) if "everyone" in text)
    assert reached == host
    if host == "hooks.example.com":
        assert text.startswith(HOSTILE)
    else:
        assert not [mark for mark in ("@e", "://", "b.example", "&lt;", *"<[*_`|") if mark in text]
        assert text.endswith("…") and len(text) <= {"discord.com": 2000, "events.pagerduty.com": 1024}.get(host, 4000)


@pytest.mark.parametrize(
    ("host", "fault", "kind", "in_doubt"),
    [
        *((host, {"status": 404}, Permanent, False) for host in URLS),
        *((host, {"status": None}, Temporary, True) for host in URLS),
        ("chat.googleapis.com", {"status": 429}, Temporary, False),
        ("discord.com", {"status": 500}, Temporary, True),
        ("discord.com", {"port": None}, Temporary, False),
        ("oapi.dingtalk.com", {"code": 130101}, Temporary, False),
        ("open.feishu.cn", {"code": 11232}, Temporary, False),
    ],
)
def test_a_failure_is_classified_and_gives_no_url_away(tmp_path, fake, caplog, host, fault, kind, in_doubt):
    vars(fake).update({"port": free_port()} if "port" in fault else fault)
    with caplog.at_level(logging.INFO), pytest.raises(kind) as raised:
        notify(tmp_path, URLS[host], "Failed to send: error=503.")
    assert raised.value.in_doubt == in_doubt and SECRET not in str(raised.value)
    assert not logging.getLogger("apprise").propagate


def test_check_names_a_url_of_another_service_and_sends_nothing(tmp_path, fake):
    findings = check_channels(shop(tmp_path, *URLS.values(), f"https://example.com/{SECRET}").config)
    assert [str(each).count("is not a whole URL") for each in findings].count(1) == 1 and len(findings) == 8
    assert not fake.posts and SECRET not in str(findings)


def test_chat_gets_each_digest_and_a_pager_only_an_incident_and_its_end(tmp_path, fake, monkeypatch):
    monkeypatch.setattr(build, "report_pdf", lambda *_: None)
    days = [DAY + timedelta(days=n) for n in range(5)]
    pages = []
    for day in days:
        write_orders(tmp_path, last=day, outages=[days[1]])
        with time_machine.travel(morning_after(day)):
            assert (
                run_report(shop(tmp_path, URLS["discord.com"], URLS["events.pagerduty.com"]), "daily").status == "done"
            )
        pages.append([body for host, body in fake.posts if "pagerduty" in host])
    assert not pages[0] and "US" in pages[1][0]["payload"]["summary"]
    assert [page["event_action"] for page in pages[-1]] == ["trigger", "resolve"]
    assert len({page["dedup_key"] for page in pages[-1]}) == 1
    assert [body["allowed_mentions"]["parse"] for host, body in fake.posts if host == "discord.com"] == [[]] * 5
    assert SECRET.encode() not in b"".join(path.read_bytes() for path in tmp_path.rglob("state.sqlite*"))
