"""The APIs, through their real clients."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import numpy as np
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI
from sentences import sentences
from servers import GERMAN, HAUS, HOUSE, MINILM, T5, eventually, serving

import regard

TEXTS = [HOUSE, "Zoë écrit 東京.", "", " ".join(sentences(60))]


@pytest.fixture(scope="module")
def server():
    with serving("-m", T5, "-m", MINILM) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)


def translated(server, **fields):
    response = server.post("/translate", json=GERMAN | fields)
    assert response.status_code == 200, response.text
    return response.json()


def test_libretranslate_client(server):
    client = LibreTranslateAPI(server.url)
    assert client.translate(HOUSE, "en", "de") == client.translate(HOUSE, "auto", "de") == HAUS
    assert client.detect(HAUS) == [{"language": "de", "confidence": 100}]
    assert client.languages()[:2] == [
        {"code": "en", "name": "English", "targets": ["de", "fr", "ro"]},
        {"code": "de", "name": "German", "targets": []},
    ]
    with pytest.raises(HTTPError, match="400"):
        client.translate(HOUSE, "en", "ko")


def test_each_way_to_send_the_fields(server, t5_small):
    fields = GERMAN | {"q": "  Zoë is in the café.\r\n\nIt costs 5 €."}
    plain = "&".join(f"{name}={value}" for name, value in fields.items()).encode()
    ways = [
        {"json": fields | {"format": None, "alternatives": 0, "api_key": "", "unknown": 1}},
        {"data": fields},
        {"params": fields},
        {"params": GERMAN, "data": {"q": fields["q"]}},
        {"files": {name: (None, value) for name, value in fields.items()}},
        {"content": plain},  # as curl -d sends it
        {"content": json.dumps(fields).encode("utf-8-sig")},
        {"content": iter([plain[:7], plain[7:]])},  # in chunks, with no length
    ]
    for way in ways:
        assert server.post("/translate", **way).json() == {"translatedText": t5_small.translate(fields["q"], "de")}


def test_many_callers_each_get_what_the_python_call_gives(server, t5_small):
    texts = sentences(48)
    with ThreadPoolExecutor(32) as callers:
        answers = callers.map(lambda text: translated(server, q=text)["translatedText"], texts)
        assert list(answers) == t5_small.translate(texts, "de")


def test_a_list_makes_each_field_a_list(server):
    answer = translated(server, q=[HOUSE, "", "12:45"], source="auto", alternatives=2)
    assert answer["translatedText"] == [HAUS, "", "12:45"]
    assert [detected["language"] for detected in answer["detectedLanguage"]] == ["en"] * 3
    assert list(map(len, answer["alternatives"])) == [2, 0, 0]
    assert translated(server, alternatives="2") == {"translatedText": HAUS, "alternatives": answer["alternatives"][0]}


def test_html(server, t5_small):
    page = "<style>/* Das ist ein Kommentar, der nicht zählt. */</style><p>The <b>house</b> is small.</p>"
    answer = translated(server, q=page, format="html", source="auto")
    assert answer["translatedText"] == t5_small.translate(page, "de", format="html")
    assert answer["translatedText"].endswith("<p>Das <b>Haus</b> ist klein.</p>")


@pytest.mark.parametrize("text", ["Hello", "Save", "OK", "Information", "Open file", "Restaurant menu", "12:45", "🙂"])
def test_a_short_text_is_taken_for_a_language_that_can_be_translated(server, text):
    assert translated(server, q=text, source="auto")["detectedLanguage"]["language"] == "en"


@pytest.mark.parametrize("source", ["auto", "de"])
def test_a_text_in_the_target_language_comes_back_as_it_is(server, source):
    assert translated(server, q="Wo ist der Bahnhof?", source=source)["translatedText"] == "Wo ist der Bahnhof?"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (GERMAN | {"q": ""}, "missing q parameter"),
        (GERMAN | {"q": []}, "missing q parameter"),
        (GERMAN | {"target": None}, "missing target parameter"),
        (GERMAN | {"q": [HOUSE, 5]}, "bad q parameter"),
        (GERMAN | {"q": [""] * 10_001}, "at most 10,000"),
        (GERMAN | {"q": "half \ud83d"}, "isn't JSON in UTF-8"),
        (GERMAN | {"format": "pdf"}, "'text' or 'html'"),
        (GERMAN | {"alternatives": "many"}, "bad alternatives parameter"),
        (GERMAN | {"target": "ko"}, "'en' to 'ko' is not supported"),
        (GERMAN | {"source": "de", "target": "en"}, "is not supported"),
        (GERMAN | {"q": "¿Dónde está la estación de tren?", "source": "auto"}, "seems to be Spanish"),
        (b'{"q": ', "isn't JSON"),
        (b'{"q": ' + b"[" * 100_000, "isn't JSON"),
        (b"q=caf%E9&source=en&target=de", "isn't in UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(server, body, message):
    response = server.post("/translate", content=body if isinstance(body, bytes) else json.dumps(body))
    assert (response.status_code, list(response.json())) == (400, ["error"])
    assert message in response.json()["error"]


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}], ids=["base64", "float"])
def test_openai_client(client, options):
    model = regard.load(MINILM, threads=1)
    answer = client.embeddings.create(model=MINILM, input=TEXTS, **options)
    assert [item.index for item in answer.data] == [0, 1, 2, 3]
    assert np.array_equal([item.embedding for item in answer.data], model.embed(TEXTS))

    short = client.embeddings.create(model=MINILM, input=HOUSE, dimensions=64, **options)
    start = model.embed(HOUSE)[:64]
    assert short.data[0].embedding == pytest.approx(start / np.linalg.norm(start))
    assert (short.usage.prompt_tokens, short.usage.total_tokens) == (7, 7)  # with [CLS] and [SEP]


def test_each_of_a_crowd_gets_its_own_vectors(client):
    asked = [sentences(1 + seed % 3, seed) for seed in range(64)]
    with ThreadPoolExecutor(16) as callers:
        answers = list(callers.map(lambda texts: client.embeddings.create(model=MINILM, input=texts), asked))
    expected = regard.load(MINILM, threads=1).embed(text for texts in asked for text in texts)
    assert np.array_equal([item.embedding for answer in answers for item in answer.data], expected)


def test_names_of_models(client, tmp_path):
    assert [model.id for model in client.models.list()] == [T5, MINILM]
    for name, meant in {"text-embedding-3-small": MINILM, "all-minilm-l6-v2": MINILM, T5: T5}.items():
        assert client.embeddings.create(model=name, input=HOUSE).model == client.models.retrieve(name).id == meant
    for name in ["intfloat/e5-small-v2", str(tmp_path)]:
        with pytest.raises(openai.NotFoundError, match="/v1/models") as caught:
            client.embeddings.create(model=name, input=HOUSE)
        assert caught.value.code == "model_not_found"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"input": [791, 3838]}, "check_embedding_ctx_length=False"),
        ({"input": [[791, 3838], [374]]}, "Send text instead"),
        ({"input": []}, "missing input"),
        ({"input": ["a"] * 2049}, "at most 2,048"),
        ({"input": HOUSE, "dimensions": 1536}, "gives 384 dimensions"),
        ({"input": HOUSE, "dimensions": 0}, "bad dimensions"),
    ],
)
def test_a_bad_request_for_embeddings_is_told_why(client, fields, message):
    with pytest.raises(openai.BadRequestError, match=message) as caught:
        client.embeddings.create(model=MINILM, **fields)
    assert caught.value.type == "invalid_request_error"


@pytest.mark.parametrize(("path", "field"), [("/translate", "q"), ("/v1/embeddings", "input")])
def test_a_long_document_lets_others_pass_and_stops_when_its_caller_hangs_up(server, path, field):
    def working():
        return server.metric("process_cpu_seconds_total")

    idle = working()
    with server.begin(path, GERMAN | {field: [" ".join(sentences(20, seed)) for seed in range(2000)]}):
        eventually(lambda: working() > idle + 0.5)
        assert server.post(path, json=GERMAN | {field: HOUSE}).status_code == 200
        assert server.metric("regard_requests_under_way") == 1
    eventually(lambda: server.metric("regard_requests_under_way") == 0)
    assert server.metric("regard_requests_total", route=path, status="499") == 1


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(max_size=4) | st.sampled_from(["<b>", "</b>", "<![", "&#0;", "&", " cat ", "\0"]), max_size=6))
def test_any_text_gets_an_answer_or_a_reason(server, pieces):
    """Schemathesis seldom guesses a pair of languages, so few of its texts reach a model."""
    text = "".join(pieces)
    for path, fields in [
        ("/translate", {"format": "html", "source": "auto", "alternatives": 1}),
        ("/page/translate", {}),
        ("/v1/embeddings", {"input": text, "dimensions": 3}),
    ]:
        assert server.post(path, json=GERMAN | {"q": text} | fields).status_code in (200, 400)


def test_schemathesis_finds_no_server_error(server, tmp_path):
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    options = ["--checks", checks, "--max-examples", "20", "--seed", "0", "--phases", "examples,coverage,fuzzing"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
    before = server.metric("regard_requests_total")
    run = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert server.metric("regard_requests_total") > before + 200
    assert server.metric("regard_requests_total", status="500") == 0
