"""The page and the API's docs, in Chromium."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from browser import chromium, watched  # noqa: F401
from fastapi.testclient import TestClient
from playwright.sync_api import expect
from servers import GERMAN, HAUS, HOUSE, T5, serving

from regard.serving.policy import Policy
from regard.serving.server import create_app

KEY = "correct-horse"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server():
    with serving("-m", T5, "--api-key", KEY) as running:
        yield running


@pytest.fixture
def page(chromium, server):  # noqa: F811
    """A request to anywhere but the server is stopped, and fails the test."""
    with watched(chromium) as tab:
        strays = []
        tab.context.route(
            lambda url: not url.startswith(f"{server.url}/"), lambda route: (strays.append(route), route.abort())
        )
        tab.goto(server.url)
        tab.get_by_label("API key").fill(KEY)
        yield tab
        assert not strays


def test_a_person_types_and_sees_the_words_aligned(page):
    page.get_by_role("textbox", name="Text").fill(f"🙂 {HOUSE}\nGood morning.")
    expect(page.locator("#translation")).to_have_text(f"🙂 {HAUS}\nGuten Morgen.")
    expect(page.get_by_role("listitem")).to_have_count(2)
    page.locator(".source").get_by_text("house").hover()
    expect(page.locator("span.lit")).to_have_text(["house", "Haus"])
    expect(page.locator("path.lit")).to_have_count(1)

    page.locator("#target").select_option(label="French")
    expect(page.locator("#translation")).to_contain_text("La maison est petite.")


def test_markup_stays_text(page):
    typed = "Type </textarea><script>document.title = 1</script> or <img src=x onerror=alert(1)> here."
    page.get_by_role("textbox", name="Text").fill(typed)
    expect(page.locator(".source").first).to_contain_text("</textarea><script>")
    expect(page.locator("main script, main img")).to_have_count(0)


def test_the_explorer_opens_on_a_sentence(page):
    page.get_by_role("textbox", name="Text").fill(f"The cat sleeps. {HOUSE}")
    with page.expect_popup(timeout=120_000) as opened:
        page.get_by_role("button", name="Explore").last.click()
    expect(opened.value.locator("body")).to_contain_text(HOUSE)
    expect(opened.value.locator("canvas, svg").first).to_be_visible()


def test_a_refusal_is_shown(chromium, server):  # noqa: F811
    with chromium.new_page() as page:
        page.goto(server.url)
        page.get_by_role("textbox", name="Text").fill(HOUSE)
        expect(page.locator("#status")).to_contain_text("Invalid API key")


def test_a_form_on_another_origin_is_refused(chromium, server):  # noqa: F811
    with chromium.new_page() as page:
        page.goto(f"http://localhost:{server.port}/health")
        action = f"{server.url}/translate?q=Hello&source=en&target=de&api_key={KEY}"
        page.set_content(f'<form method="post" action="{action}"><button>Send</button></form>')
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("may not call the server")


def test_the_docs_work_offline(page, server):
    page.goto(f"{server.url}/docs")
    page.get_by_text("/languages", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("Romanian")


def test_one_explanation_is_made_at_a_time(t5_small, monkeypatch):
    meeting = threading.Barrier(2, timeout=60)
    monkeypatch.setattr(t5_small, "explain", lambda *_, **__: SimpleNamespace(html=f"{meeting.wait(), meeting.wait()}"))
    app = create_app([t5_small], Policy("127.0.0.1", None, [], [], 1000, 4))
    with TestClient(app, "http://127.0.0.1") as client, ThreadPoolExecutor() as other:
        first = other.submit(client.post, "/page/explain", data=GERMAN)
        meeting.wait()
        statuses = [client.post(path, data=GERMAN).status_code for path in ("/page/explain", "/translate")]
        meeting.wait()
        assert [*statuses, first.result().status_code] == [429, 200, 200]
