import os
import re
import shutil
import subprocess
import threading

import pytest
import uvicorn

from rulebandit.live import activity
from rulebandit.live.service import server

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
MARKUP = "<b>$1</b>"


def play(journal, later):
    journal.add_action(MARKUP)
    for _ in range(4):
        tickets = journal.decide_many([{"<i>": "pq"[i % 2]} for i in range(150)])
        rewards = [t.action == ["a", MARKUP][i % 2] for i, t in enumerate(tickets)]
        journal.reward_many([t.id for t in tickets], rewards)
        journal.catch_up()
        later(60)


def test_the_page_of_a_new_journal(client, journal):
    assert "No reward has been learned yet" in client.get("/").text
    journal.decide_many([{}] * 30)
    assert client.get("/").text.count("<svg") == 1


def test_a_long_log_is_sampled(client, journal, later, monkeypatch):
    play(journal, later)
    monkeypatch.setattr(activity, "SAMPLE", 130)
    assert len(activity.activity(journal.folder).times) == 120
    assert "one decision in 5" in client.get("/").text


@pytest.mark.skipif(not BROWSER, reason="no Chromium on PATH")
def test_the_page_in_a_browser(client, journal, later, tmp_path):
    play(journal, later)
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update""".split()  # noqa: SIM905
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    running = uvicorn.Server(uvicorn.Config(client.app, log_config=None, ws="none"))
    with server.bind("127.0.0.1", 0) as listener:
        listener.listen()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        thread = threading.Thread(target=running.run, args=([listener.dup()],))
        thread.start()
        try:
            command = [BROWSER, *flags, f"--user-data-dir={tmp_path / 'browser'}", address]
            page = subprocess.check_output(command, encoding="utf-8", timeout=120)
        finally:
            running.should_exit = True
            thread.join()
    assert re.search(r"<td>[^<]*&lt;i&gt;[^<]* = [pq]</td>", page)
    assert re.search(r'class="action"[^>]*>[^<]*&lt;b&gt;\$1', page)
    assert not re.search("<(b|i|script|form)>", page)
    assert page.count("<svg") == 2
    assert "<strong>600</strong>" in page
