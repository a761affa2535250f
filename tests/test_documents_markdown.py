import random

import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from test_documents import becomes, hostile, reworded, rewritten_in_full, shout, texts, translated

from regard.errors import InputError
from regard.text.documents import passages
from regard.text.prose import Prose

READER = MarkdownIt().enable(["table", "strikethrough"]).use(front_matter_plugin).use(footnote_plugin, inline=False)
FILE = """---
title: no
---
# 1. A *title* #

Setext
======

Use `no` with [a **link**](/no "no"), [ref], [the same][ref] or ![no](a.png) at <https://no.org>.[^1]

> - [x] Done &amp; \\*dusted\\*\x20\x20
>   and <kbd>no</kbd> more
>   1. Deeper ~~still~~

```python
no = 1
```

    no

Name | `no` \\| or
-|-
_One_ | $no$ costs $5 or $6

<div align="center">
  <b>Block</b> of HTML
</div>

$$
no
$$

[ref]: https://no.org "no"
[^1]: A note."""


def skeleton(document):
    """All but the text. Emphasis counts the same whether written with stars or with tags."""

    def shape(token):
        if token.tag in ("em", "strong", "s"):
            return f"<{'/' * (token.nesting < 0)}{token.tag}>"
        if token.type == "html_inline":
            return token.content
        return token.type, token.tag, token.attrs, token.type not in ("inline", "html_block") and token.content

    tokens = [inner for token in READER.parse(document) for inner in [token, *(token.children or [])]]
    return [shape(token) for token in tokens if token.type not in ("text", "softbreak")]


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_only_prose_is_found_and_it_is_written_as_it_was(bom, newline):
    document = bom + FILE.replace("\n", newline)
    assert texts(document, "markdown") == [
        "1. A title",
        "Setext",
        "Use `no` with a link, ref, the same or ![no](a.png) at <https://no.org>.[^1]",
        "Done & *dusted* and <kbd>no</kbd> more",
        "Deeper still",
        "Name",
        "`no` | or",
        "One",
        "$no$ costs $5 or $6",
        "Block of HTML",
        "A note.",
    ]
    assert rewritten_in_full(document, "markdown") == document


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("> one\n> two\nlazy\n", "> ONE TWO LAZY\n"),
        ("- one\\\n  two\n-\tthree", "- ONE\\\n  TWO\n-\tTHREE"),
        ("+++\na = 'b'\n+++\nword", "+++\na = 'b'\n+++\nWORD"),
        ("---\n\nword\n\n---", "---\n\nWORD\n\n---"),
        ("> [!NOTE]\n> word", "> [!NOTE]\n> WORD"),
        (":::tip\nword\n:::", ":::tip\nWORD\n:::"),
        ('!!! note "a"\n    word', '!!! note "a"\n    WORD'),
        ("term\n: meaning", "TERM\n: MEANING"),
        ("a [b]({{ site.url }}/c) d", "A [B]({{ site.url }}/c) D"),
        ("## word {#id}", "## WORD {#id}"),
        ("{% if a %}\nhi {{ a_b }} :smile:\n{% endif %}", "{% if a %}\nHI {{ a_b }} :smile:\n{% endif %}"),
        ("<div translate=no>\n\nno\n\n</div>\n\nword", "<div translate=no>\n\nno\n\n</div>\n\nWORD"),
        ("a <code>*b*</code> and <script> no\n\nword", "A <code>*b*</code> AND <script> no\n\nWORD"),
        ("[![a](b)](c)\n[![d](e)](f)", "[![a](b)](c)\n[![d](e)](f)"),
        (
            "a\n{% highlight c %}\nno\n\nno\n{% endhighlight %}\nb",
            "A\n{% highlight c %}\nno\n\nno\n{% endhighlight %}\nB",
        ),
        ("{{< highlight go >}}\nno\n{{< /highlight >}}\n\na", "{{< highlight go >}}\nno\n{{< /highlight >}}\n\nA"),
        ("import {\n  No,\n} from '@no';\n\nimport a from b", "import {\n  No,\n} from '@no';\n\nIMPORT A FROM B"),
        ("```\n\nimport no from 'no'\nno\n```\na", "```\n\nimport no from 'no'\nno\n```\nA"),
        ("a x~i~ ~b~", "A X~i~ ~B~"),
        ("|a|a|\n|-|-|\n||a|", "|A|A|\n|-|-|\n||A|"),
    ],
)
def test_dialects(source, expected):
    assert translated(source, "markdown", shout) == expected


@pytest.mark.parametrize(
    "text", ["http://a.org/_b_/~c?x=1&y=2", "%(dir)s", "{{ x }}", "a_b", "2 * 3", r"C:\dir", r"\$5"]
)
def test_addresses_and_placeholders_keep_their_spelling(text):
    assert rewritten_in_full(f"See *{text}* now", "markdown") == f"See *{text}* now"


@pytest.mark.parametrize("link", ["[cat]", "[cat][]", "[cat][cat]"])
def test_a_link_named_by_its_text_still_resolves(link):
    assert translated(f"A {link}\n\n[cat]: /c", "markdown", becomes("Eine Katze", (5, 10))).startswith(
        "Eine [Katze][cat]\n"
    )


@pytest.mark.parametrize(
    ("source", "translator", "expected"),
    [
        ("a _file_ name", becomes("ein Dateiname", (4, 9)), "ein *Datei*name"),
        ("a **b** c", becomes("これは「猫」です", (3, 6)), "これは<strong>「猫」</strong>です"),
        ("a *b* c", becomes("x y", (1, 1)), "x<em></em> y"),
        ("a [b](c)", becomes("x!y", (2, 3)), "x\\![y](c)"),
        ("a  \nb  \nc", becomes("x y", (1, 2), (2, 2)), "x  \n<br>y"),
        ("a\\\nb", becomes("x", (1, 1)), "x<br>"),
        ("a  \nb", becomes("x - y", (1, 2)), "x  \n\\- y"),
        ("a <!-- b --> c", becomes("x", (0, 0)), "<wbr><!-- b --> x"),
        ("One  \nTwo", becomes("`x"), "\\`x  \n\\`x"),
        ("**a**", becomes("-", (0, 1)), "**-**"),
        ("a\n---", becomes("x |"), "x &#124;\n---"),
        ("May 1", becomes("1. Mai"), "1\\. Mai"),
        ("# May 1", becomes("1. Mai #"), "# 1. Mai \\#"),
        ("word", becomes("*a* http://a.org/_b_/c a_b"), "\\*a\\* http://a.org/_b_/c a_b"),
    ],
)
def test_markup_holds_where_it_lands(source, translator, expected):
    assert translated(source, "markdown", translator) == expected


def random_file(rng):
    words = ["word", "two words", "*em*", "_em_", "**strong _em_ x**", "~~gone~~", "`c*de`", "[a *b*](/u)", "[ref]"]
    words += ["![alt](i)", "<b>bold</b>", "<http://a.b>", r"\*", "&lt;", "and\nmore", "a  \nbreak", "note[^1]"]
    blocks = ["{}", "# {}", "> {}", "- {}", "1. a\n   - {}", "{}\n---", "a|b\n-|-\n{}|{}", "|{}|\n|-|"]
    chosen = [
        block.format(*(" ".join(rng.choices(words[:-3] if "|" in block else words, k=4)) for _ in range(2)))
        for block in rng.choices(blocks, k=3)
    ]
    return "\n\n".join([*chosen, "[ref]: /r", "[^1]: note"])


def test_nothing_that_a_model_writes_becomes_markup():
    rng = random.Random(0)
    for document in [FILE] * 20 + [random_file(rng) for _ in range(400)]:
        assert skeleton(translated(document, "markdown", hostile(rng))) == skeleton(document)


def test_what_a_model_writes_is_what_a_reader_sees():
    rng = random.Random(1)
    for _ in range(1000):
        text = hostile(rng)(Prose("one two three")).text
        _, inline, _ = READER.parse(translated("word\n\n[ref]: /r", "markdown", becomes(text)))
        assert [(token.type, token.content) for token in inline.children] == [("text", text)]


def test_marks_may_change_places():
    rng = random.Random(2)
    for document in (random_file(rng) for _ in range(200)):
        swapped = translated(document, "markdown", lambda prose: reworded(prose, str.upper, reversed))
        assert sorted(map(str, skeleton(swapped))) == sorted(map(str, skeleton(document)))


@pytest.mark.parametrize("document", [">" * 5000 + " a", "- " * 200 + "a", "*a **b " * 200 + "c** d* " * 200])
def test_absurd_nesting_is_refused(document):
    with pytest.raises(InputError, match="nested"):
        list(passages(document, "markdown"))
