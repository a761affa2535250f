"""Keys, limits, other sites, logs, starting and stopping."""

import asyncio
import json
import logging
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse
from urllib.error import HTTPError

import openai
import pytest
from fastapi.testclient import TestClient
from libretranslatepy import LibreTranslateAPI
from sentences import sentences
from servers import GERMAN, HAUS, HOUSE, SERVE, T5, eventually, serving

from regard.serving import gate
from regard.serving.policy import Policy
from regard.serving.server import create_app

KEY, FRIEND = "correct-horse", "https://friend.example"
LIMITS = ["--max-body", 10_000, "--max-queue", 2]


@pytest.fixture(scope="module")
def server():
    with serving("-m", T5, *LIMITS, "--allow-origin", FRIEND, "--allow-host", "mt.example", REGARD_API_KEY=KEY) as it:
        it.headers["Authorization"] = f"Bearer {KEY}"
        yield it


def in_process(model, address="127.0.0.1"):
    return TestClient(create_app([model], Policy(address, None, [], [], 10_000, 2)), "http://127.0.0.1:5000")


def answer_on(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, json.load(response)


def test_the_key(server):
    assert LibreTranslateAPI(server.url, KEY).translate(HOUSE, "en", "de") == HAUS
    assert openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY).models.list().data[0].id == T5
    with pytest.raises(openai.AuthenticationError):
        openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY[:-1]).embeddings.create(model=T5, input=HOUSE)
    for wrong in [None, "", "é", 5, [KEY], KEY.upper()]:
        response = server.post("/translate", json=GERMAN | {"api_key": wrong}, headers={"Authorization": ""})
        assert (response.status_code, list(response.json())) == (403, ["error"])

    routes = [(method, path) for path, item in server.get("/openapi.json").json()["paths"].items() for method in item]
    statuses = {path: server.request(verb, path, headers={"Authorization": ""}).status_code for verb, path in routes}
    open_to_all = {path for path, status in statuses.items() if status not in (401, 403)}
    assert open_to_all == {"/health", "/languages", "/frontend/settings"}


def test_a_large_body_is_refused_however_it_comes(server):
    with pytest.raises(HTTPError, match="413"):  # it reads nothing until it has sent all
        LibreTranslateAPI(server.url, KEY).translate("word " * 4_000_000, "en", "de")
    chunked = server.post("/v1/embeddings", content=iter([b" " * 6000] * 3))
    assert (chunked.status_code, "--max-body" in chunked.json()["error"]["message"]) == (413, True)
    with server.begin("/translate", {"q": "x" * 20_000}, withheld=20_000) as announced:
        assert answer_on(announced)[0] == 413


def test_a_full_queue_refuses_and_recovers(server):
    fields = GERMAN | {"api_key": KEY}
    with server.begin("/translate", fields, withheld=1) as first, server.begin("/translate", fields, withheld=1):
        eventually(lambda: server.metric("regard_requests_under_way") == 2)
        refused = server.post("/translate", json=GERMAN)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert server.get("/health").json() == {"status": "ok"}
        first.sendall(b"}")
        assert answer_on(first) == (200, {"translatedText": HAUS})
    eventually(lambda: server.metric("regard_requests_under_way") == 0)
    assert server.post("/translate", json=GERMAN).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": FRIEND}, 200),
        ({"Origin": "https://stranger.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000", "Host": "localhost:5000", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://localhost:5000", "Host": "localhost:5000"}, 200),
        ({"Origin": "https://behind-a-proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://rebound.example:5000", "Host": "rebound.example:5000"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "MT.example:443"}, 200),
        ({"Host": "[::1]:5000"}, 200),
    ],
)
def test_other_sites(server, headers, status):
    response = server.post("/translate", data=GERMAN, headers=headers)
    assert response.status_code == status
    assert ("Access-Control-Allow-Origin" in response.headers) == (headers.get("Origin") == FRIEND)


def test_only_a_site_that_was_named_passes_a_preflight(server, t5_small):
    asking = {"Origin": FRIEND, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-any"}
    assert server.options("/translate", headers=asking).headers["Access-Control-Allow-Origin"] == FRIEND
    assert in_process(t5_small).options("/translate", headers=asking).status_code == 403


def test_on_an_open_address_programs_may_use_any_name_but_pages_may_not(t5_small):
    client, host = in_process(t5_small, "0.0.0.0"), {"Host": "translator:5000"}
    assert client.post("/translate", json=GERMAN, headers=host).status_code == 200
    assert client.post("/translate", json=GERMAN, headers=host | {"Origin": "http://translator:5000"}).is_client_error


def test_the_log_and_the_metrics_hold_nothing_that_a_caller_wrote(server):
    server.post("/translate", params=GERMAN | {"q": "Secret plans.", "api_key": KEY})
    server.post("/translate", json=GERMAN | {"target": "Secret"})
    server.post("/translate", content="Secret", headers={"Content-Type": "multipart/form-data; boundary=Secret"})
    server.request("SECRET", "/Secret")
    server.get("/v1/models/Secret")
    records = server.log() + server.get("/metrics").text
    assert "secret" not in records.lower()
    assert KEY not in records
    assert "/translate 200" in records
    assert server.metric("regard_characters_total", model=T5) >= len("Secret plans.")
    assert server.metric("regard_request_seconds_count", route="/translate") >= 1


def test_a_fault_gives_a_500_and_leaves_the_text_out_of_the_log(t5_small, monkeypatch, caplog):
    client = in_process(t5_small)
    monkeypatch.setattr(t5_small, "translate", lambda texts, *_, **__: {}[texts[0]])
    with caplog.at_level(logging.INFO, "regard"):
        response = client.post("/translate", json=GERMAN)
    assert (response.status_code, list(response.json())) == (500, ["error"])
    assert ("KeyError" in caplog.text, HOUSE in caplog.text) == (True, False)


def test_an_upload_that_stalls_gives_up_its_place(t5_small, monkeypatch):
    monkeypatch.setattr(gate, "UPLOAD_SECONDS", 0.01)
    monkeypatch.setattr(gate, "LINGER_SECONDS", 0.01)
    app, sent = in_process(t5_small).app, asyncio.Queue()
    scope = {"type": "http", "method": "POST", "path": "/translate", "headers": [], "query_string": b""}
    with ThreadPoolExecutor() as own_loop:
        own_loop.submit(asyncio.run, app(scope, asyncio.Queue().get, sent.put)).result()
    assert sent.get_nowait()["status"] == 408


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_sigterm_finishes_what_was_accepted(t5_small):
    texts = sentences(40)
    with serving("-m", T5) as server, server.begin("/translate", GERMAN, withheld=1) as uploading:
        with server.begin("/translate", GERMAN | {"q": texts}) as working:
            eventually(lambda: server.metric("regard_requests_under_way") == 2)
            server.process.send_signal(signal.SIGTERM)
            assert answer_on(working) == (200, {"translatedText": t5_small.translate(texts, "de")})
        uploading.sendall(b"}")
        assert answer_on(uploading) == (200, {"translatedText": HAUS})
        assert server.process.wait(60) == 0


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["-m", "no-such-model"], 1, "Choose another --port"),
        (["--port", "0"], 2, "Name a model"),
        (["--api-key", ""], 2, "not empty"),
        (["--allow-origin", "example.org"], 2, "such as https://example.org"),
    ],
)
def test_a_wrong_start_is_told_why(server, options, status, message):
    run = subprocess.run([*SERVE, "--port", str(server.port), *options], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr.count("\n")) == (status, 1)
    assert message in run.stderr
