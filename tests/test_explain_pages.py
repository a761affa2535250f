"""The pages, in Chromium with the network off."""

import ast
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from browser import chromium, tab  # noqa: F401
from checkpoints_zoo import BUILDERS, ENGLISH, GERMAN
from harness import load_on

import regard

# ruff: noqa: F811

MARKUP = '</script><script>document.title="run"</script><img src=x onerror=alert(1)> <!-- $title &amp;'
WALK = """() => {
  const steps = [], texts = (selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent);
  for (let more = true; more; document.getElementById("next").click()) {
    more = document.getElementById("next").ariaDisabled === "false";
    steps.push({
      title: texts("h2")[0], formula: texts(".formula span").join("; "), prose: texts(".prose")[0],
      all: texts("article")[0], spills: document.documentElement.scrollWidth > innerWidth,
      numbers: [...document.querySelectorAll(".number[data-source]")].map((n) => [n.dataset.source, n.textContent]),
    });
  }
  return steps;
}"""


@pytest.fixture
def show(tab, tmp_path):
    def opened(page):
        page.save(tmp_path / "page.html")
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    return opened


def numbers(scope, title):
    cells = scope.get_by_role("group", name=title, exact=True).locator(".number")
    return [float(text.replace("−", "-")) for text in cells.all_text_contents()]


def assert_traced(shown, trace):
    """Each number, to the digits shown, but for float32's rounding where the page recomputes."""
    for source, text in shown:
        name, indices = re.fullmatch(r'trace\["(.+)"\](.+)', source).groups()
        expected = float(trace[name][tuple(ast.literal_eval(indices))])
        slack = 0.5 * 10 ** -len(text.partition(".")[2]) + 1e-5 * max(1, abs(expected))
        assert float(text.replace("−", "-").replace("∞", "inf")) == pytest.approx(expected, abs=slack), source


@pytest.mark.parametrize(
    ("name", "changes", "present", "absent"),
    [
        (
            "t5",
            {},
            ["RMSNorm(z)", "bias(j − i)", "No division", "x / √dmodel"],
            ["/ √dk", "Add & Norm", "P[i]", "+ b;"],
        ),
        ("flan", {}, ["⊙", "tanh"], ["√dmodel", "bQ"]),
        ("marian", {}, ["Add & Norm", "/ √dk", "E[ti] √dmodel + P[i]", "sin(i /", "Swish", "bQ"], ["bias(", "RMS"]),
        ("bart", {}, ["a learned vector", "before the first layer", "erf"], ["sin("]),
        ("m2m100", {}, ["sin((i + 2)", "x + Attention(LayerNorm(x))"], ["Add & Norm"]),
        ("bert", {}, ["S[0]", "Nothing to mask", "masked words"], ["decoder", "−∞"]),
        ("bert_bare", {}, ["encoder’s output"], ["logits"]),
        ("mpnet", {}, ["/ √dk + bias(j − i)"], ["S[0]"]),
        ("gpt2", {}, ["j > i", "−∞", "logits"], ["encoder", "Add & Norm"]),
        ("t5", {"mute": "*.1.*.1", "hide": [1], "positions": False}, ["head = 0", "j is hidden"], ["bias("]),
        ("gpt2", {"hide": [0, 2], "positions": False}, ["j > i or j is hidden"], ["P[i]"]),
    ],
)
def test_the_walk_shows_the_traces_numbers_and_the_configs_formulas(zoo, show, name, changes, present, absent):
    model, target = load_on(zoo(name), "reference"), GERMAN[8] if name in BUILDERS else None
    trace, tab = (
        model.trace(ENGLISH[0], target=target, **changes),
        show(model.explain(ENGLISH[0], None, target, **changes)),
    )
    for start in reversed(tab.locator(".block.text", has_text=re.compile("Tokens|so far")).all()):
        start.dispatch_event("click")
        for control in ("#layer-1", "#head-1", "#token-2"):
            tab.dispatch_event(control, "click")
    steps = tab.evaluate(WALK)

    shown = [number for step in steps for number in step["numbers"]]
    assert_traced(shown, trace)
    parts = {source.split('"')[1].split(".")[-1] for source, _ in shown}
    assert parts >= {"embedding", "query", "key", "value", "scores", "scaled", "weights", "heads", "sum", "norm"}
    for step in steps:
        assert step["formula"]
        assert len(re.findall(r"\.(?: |$)", step["prose"])) == 2, step["prose"]
    everything = " ".join(f"{step['all']} {step['formula']};" for step in steps)
    assert [text for text in present if text not in everything] == []
    assert [text for text in [*absent, "NaN", "undefined", "false"] if text in everything] == []


@pytest.mark.parametrize(("name", "block"), [("marian", "Add & Norm"), ("t5", "RMSNorm")])
def test_the_rows_of_a_norm_lead_to_its_result(zoo, show, name, block):
    tab = show(load_on(zoo(name), "reference").explain(ENGLISH[0], target=GERMAN[8]))
    tab.get_by_role("button", name=block).first.click()
    rows = np.reshape(
        numbers(tab, tab.locator("article svg").get_attribute("aria-label")), (7 if name == "marian" else 4, -1)
    )
    standard, gain, shift = rows[3:6] if name == "marian" else (*rows[1:3], 0)
    np.testing.assert_allclose(standard * gain + shift, rows[-1], atol=0.03)


def test_the_columns_of_the_softmax_follow_from_each_other(zoo, show):
    tab = show(load_on(zoo("bert"), "reference").explain(ENGLISH[0]))
    tab.click(".block.attention")
    tab.get_by_label("Softmax").click()
    scores, lowered, powers, weights = np.reshape(numbers(tab, "From scores to weights"), (-1, 4)).T
    assert lowered == pytest.approx(scores - scores.max(), abs=0.016)
    assert powers == pytest.approx(np.exp(lowered), abs=0.006)
    assert weights == pytest.approx(powers / powers.sum(), abs=0.002)


def test_each_view_of_a_real_translation_on_a_phone(t5_small, show, tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    run = {"text": "The house is small.", "to": "de", "mute": "decoder.5.cross_attention.*"}
    trace = t5_small.trace(**run)
    steps = show(t5_small.explain(**run)).evaluate(WALK)
    assert_traced([number for step in steps for number in step["numbers"]], trace)
    assert not any(step["spills"] for step in steps)
    tab.click("#token-0")
    for word in ("Das", "Haus"):
        assert f"is “\u2068{word}" in tab.inner_text(".prose")
        tab.click("#go-on")

    tab.get_by_label("All heads").click()
    tab.get_by_label("decoder to encoder").click()
    tab.click('[data-source="layer 3, head 2"]')
    expected = trace["decoder.3.cross_attention.weights"][2, 2]
    assert numbers(tab, "What each token reads in this head") == pytest.approx(expected, abs=0.0051)
    tab.click("#follow")
    assert tab.text_content("article .kicker") == "decoder · layer 3 · Cross-attention · head 2"

    tab.get_by_label("Alignment").click()
    assert {"Haus", "house"} <= set(tab.locator("svg text").all_text_contents())
    tab.get_by_label("What changed").click()
    before, after, change = np.reshape(numbers(tab, "Each token’s probability, and → any new favourite"), (-1, 3)).T
    logits = trace["decoder.logits"][0].astype(float)
    assert after[0] == pytest.approx(np.exp(logits[trace.target_ids[1]] - np.logaddexp.reduce(logits)), abs=0.00051)
    assert change == pytest.approx(after - before, abs=0.0016)
    assert change.any()


def test_the_keyboard_alone_will_do(zoo, show):
    tab = show(load_on(zoo("bert"), "reference").explain(ENGLISH[0]))
    for key in ["ArrowRight"] * 5 + ["ArrowLeft", "l", "Shift+H"]:
        tab.keyboard.press(key)
    assert (tab.inner_text("h2"), tab.inner_text("article .kicker")[-35:]) == (
        "Dot products",
        "· layer 1 · self-attention · head 2",
    )

    def tab_to(selector):
        for _ in range(60):
            tab.keyboard.press("Tab")
            if tab.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("[name=token]")
    token = int(tab.get_attribute(":focus", "id").removeprefix("token-"))
    for _ in range(2):  # the focus outlives a redraw
        tab.keyboard.press("ArrowRight")
    assert tab.is_checked(f"#token-{token + 2}")
    tab_to("[aria-label='Later dimensions']")
    tab.keyboard.press("Enter")
    assert not tab.locator("[data-source*=query]").first.get_attribute("data-source").endswith(" 0]")
    tab_to(".block.network")
    tab.keyboard.press("Enter")
    assert tab.inner_text("h2") == tab.text_content("[aria-current]") == "Feed-forward"


def test_markup_stays_text_and_figures_save(zoo, show, tmp_path):
    model = load_on(zoo("gpt2"), "reference")
    tab = show(model.explain_word("script", MARKUP, "A script."))
    assert tab.locator(".sentence").first.text_content() == MARKUP
    tab = show(model.explain(MARKUP))
    assert tab.title() == tab.text_content("h1") == MARKUP
    assert not tab.locator("img").count()

    for kind in ("SVG", "PNG"):
        with tab.expect_download() as download:
            tab.get_by_label(f"Save as {kind}").first.click()
        download.value.save_as(tmp_path / kind)
    labels = ElementTree.parse(tmp_path / "SVG").findall(".//{*}text")
    assert [label.text for label in labels] == tab.locator("article text").all_text_contents()
    assert all(label.get("fill").startswith("rgb") for label in labels)
    assert (tmp_path / "PNG").read_bytes()[:4] == b"\x89PNG"
    assert (tmp_path / "PNG").stat().st_size > 50_000  # not blank


def test_in_a_notebook(zoo, tab):
    pages = [load_on(zoo("bert"), "reference").explain(MARKUP), regard.lesson()]
    tab.set_content("".join(page._repr_html_() for page in pages))
    frame = tab.locator("iframe").first.content_frame
    frame.locator("#next").click()
    assert (frame.locator("h1").text_content(), frame.locator("h2").text_content()) == (
        MARKUP,
        "Embedding plus position",
    )
    with tab.expect_download():
        frame.get_by_label("Save as PNG").first.click()


def test_one_word_in_two_sentences(zoo, show):
    page = load_on(zoo("bert"), "reference").explain_word("the", ENGLISH[0], ENGLISH[2])
    tab = show(page)
    assert "the very same vector" in tab.locator(".prose").first.text_content()
    cosines = numbers(tab, "The angle between the two vectors, and its cosine, after each layer")
    assert cosines == pytest.approx(page.arrays["cosines"], abs=0.0051)
    for layer in (0, 1):
        tab.check(f"#layer-{layer}")
        expected = np.concatenate([page.arrays[f"pulls.{side}"][layer] for side in (0, 1)])
        assert numbers(tab, f"In layer {layer}") == pytest.approx(expected, abs=0.00051)


def test_the_lessons_worked_examples(show):
    tab = show(regard.lesson())
    dance, cat = tab.locator("#dance"), tab.locator("#cat")
    assert numbers(dance, "Scores")[5:10] == [0.85, 1.56, 1.28, 0.49, 1.32]
    assert numbers(cat, "The sum")[4:8] == [0.92, 1.08, -0.74, 0.46]
    assert numbers(dance, "Weights") == pytest.approx(regard.lesson().tables[0].shares.ravel(), abs=0.0051)
    for typed in ("1.6", "", "x"):  # a cell with no number keeps its last
        dance.get_by_label("Queries, Q, aime, 0").fill(typed)
        assert numbers(dance, "Scores")[5:10] == [1.75, 2.26, 1.68, 0.69, 2.12]
    dance.get_by_label("Queries, Q, aime, 0").fill("−0,4")
    assert numbers(dance, "Scores")[5] == -0.05
    with tab.expect_download():  # the click that leaves the cell counts
        dance.get_by_label("Save as SVG").first.click()


def test_what_the_lesson_claims(show):
    tab = show(regard.lesson())
    bare, learned, shuffle, one_hot, norms, reach = (
        tab.locator(f"#{name}") for name in ("bare", "learned", "shuffle", "one-hot", "norms", "reach")
    )
    x = np.array(regard.lesson().facts["cat"]["embeddings"])
    assert numbers(bare, "Output") == pytest.approx(regard.attention(x, x, x, scale=1).output.ravel(), abs=0.0051)
    q, k, v = (np.reshape(numbers(learned, name), (3, 2)) for name in ("Queries", "Keys", "Values"))
    assert numbers(learned, "Output") == pytest.approx(regard.attention(q, k, v).output.ravel(), abs=0.0051)
    assert np.reshape(numbers(learned, "Weights"), (3, 3)).argmax(1)[1:].tolist() == [0, 1]  # chat → Le, dort → chat

    outputs = ["Output for “Le chat dort”", "Output for “dort chat Le”"]
    assert numbers(shuffle, outputs[0]) == numbers(shuffle, outputs[1]) == numbers(bare, "Output")
    shuffle.get_by_label("on", exact=True).check()
    assert numbers(shuffle, outputs[0]) != numbers(shuffle, outputs[1])

    one_hot.get_by_label("W, 1, 1").fill("7")
    assert numbers(one_hot, "gives") == numbers(one_hot, "gives the same")

    titles = ["LayerNorm: each row", "BatchNorm: each column"]
    before = [numbers(norms, title)[:4] for title in titles]
    norms.get_by_label("The batch, dort, 0").fill("5")
    assert [numbers(norms, title)[:4] == row for title, row in zip(titles, before, strict=True)] == [True, False]

    reach.locator("#layers-1").check()
    assert re.findall(r"Reaches (\d).*?take (\d+)", reach.text_content()) == [("7", "10"), ("5", "2"), ("9", "2")]
