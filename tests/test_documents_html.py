import random

import html5lib
import pytest
from test_documents import becomes, hostile, reworded, rewritten_in_full, shout, texts, translated

from regard.errors import InputError
from regard.text.prose import DEEPEST

PAGE = """\ufeff<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>Fish &amp; chips</title>
<style>p > b { content: "<b>no</b>" }</style><script>if (a < b) write("<p>no</p>")</script></head>
<BODY><!-- no --><nav><a href="/">Home</a> | <a href="/a"><i class="icon"></i> About us</a></nav>
<p title="no">Press <b>Save</b> &amp; <a href="/x?a=1&amp;b=2">exit <em>now</em></a>.<p>Run <code>x = <b>1</b></code> or
<ul><li>One&nbsp;two &copy; me<li class="notranslate">no<li>See <img src="a.png" alt="no"> here<br>
and there<sup>1</sup></ul><pre>no
  no</pre><svg><text>no</text></svg><table><tr><td translate="no">no<td>Yes</table><textarea><b>no</textarea>"""


def skeleton(document):
    """Elements, attributes, comments and whatever must not be translated, as a browser has them."""

    def walk(node, kept):
        kept = (
            kept or node.tag in ("code", "pre", "script", "style") or callable(node.tag) or "translate" in node.attrib
        )
        children = [(walk(child, kept), kept and child.tail) for child in node]
        return node.tag, node.attrib, kept and node.text, children

    return walk(html5lib.parse(document, namespaceHTMLElements=False), False)


def test_only_prose_is_found():
    assert texts(PAGE, "html") == [
        "Fish & chips",
        "Home",
        "About us",
        "Press Save & exit now.",
        "Run <code>x = <b>1</b></code> or",
        "One\xa0two © me",
        'See <img src="a.png" alt="no"> here and there<sup>1</sup>',
        "Yes",
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_writing_what_was_read_gives_the_page(newline):
    page = PAGE.replace("\n", newline)
    assert rewritten_in_full(page, "html") == page


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("One\n   text,\twrapped", ["One text, wrapped"]),
        ("1 Main St<br>Springfield<br/>USA", ["1 Main St", "Springfield", "USA"]),
        ("<a href=x><h2>Title</h2><p>Text</p></a>", ["Title", "Text"]),
        ("<p>An <b>unclosed tag<p>A stray</i> one", ["An unclosed tag", "A stray one"]),
        ("<b>a <i>b</b> c</i> d", ["a b c d"]),
        ("<button>OK</button><button>Cancel</button>", ["OK", "Cancel"]),
        ("<span><a>One</a></span> <span><a>Two</a></span>", ["One", "Two"]),
        ("<span>Name</span><span>Price</span>", ["Name", "Price"]),
        ("An <a>HTTP</a> <a>header</a>", ["An HTTP header"]),
        ("<b>Two</b> <i>styles</i>", ["Two styles"]),
        ("<h1>Title<a href='#t'>¶</a></h1>", ["Title"]),
        ("Hello, <!-- -->you", ["Hello, you"]),
        ("a < b &c &#x41;", ["a < b &c A"]),
        ("<title>The <b> tag</title>", ["The <b> tag"]),
        ("<?xml version='1.0'?><script src='a'/><p>Yes<![CDATA[no]]></p>", ["Yes"]),
        ("<![if !IE]>Yes<![endif]><![what]>", ["Yes"]),
        ("{% if a > b %}Hi {{ user.name }}!{% else %}Bye{% endif %}", ["Hi {{ user.name }}!", "Bye"]),
        ("<a {% if a > b %}id=x{% endif %}>Go</a>{{#each x}}Item{{/each}}", ["Go", "Item"]),
        ("<?php if ($a->b): ?>Hi <?= $a->c ?><?php no();", ["Hi <?= $a->c ?>"]),
        ("<div translate=NO><div>no</div>no</div>Yes", ["Yes"]),
        ("<div translate=no>no<p translate=yes>Yes<p>no<b translate=yes>Too</b>no</div>End", ["Yes", "Too", "End"]),
        ("<p>One<!--><p>Two<!---><p>Three", ["One", "Two", "Three"]),
        ("<p class='a notranslate'>no<p>Yes", ["Yes"]),
        ("Go <i class='a material-symbols-outlined'>no</i>", ["Go <i class='a material-symbols-outlined'>no</i>"]),
        ("<span class='math display'>no</span><p><span class=katex>no</span><p class=math>Yes", ["Yes"]),
        ("The v<sub>max</sub> of Acme<sup>TM</sup>", ["The v<sub>max</sub> of Acme<sup>TM</sup>"]),
        ("It is <sup>new</sup>.<sup><i class='a b'>Who says</i></sup>", ["It is new.Who says"]),
        ("中文<sub>小字</sub>", ["中文小字"]),
        ("<p>A <code>no</p><p>Yes", ["A <code>no", "Yes"]),
        ("<span translate=no><span>no</span> no</span>", []),
        ("<html translate=no><body class=notranslate>Yes", ["Yes"]),
        ("Yes<!-- never closed <p>no", ["Yes"]),
    ],
)
def test_tag_soup(source, expected):
    assert texts(source, "html") == expected


def test_tags_follow_their_words():
    swapped = translated("<b>red</b> <a href=x>car</a>", "html", lambda prose: reworded(prose, str.upper, reversed))
    assert swapped == "<a href=x>CAR</a> <b>RED</b>"


@pytest.mark.parametrize("text", ["http://a.org/a_b?x=1&y=2", "http://a.org/?x=1&amp;y=2", "%(dir)s", "{{ a < b }}"])
def test_addresses_and_placeholders_keep_their_spelling(text):
    assert rewritten_in_full(f"<p>See {text} now", "html") == f"<p>See {text} now"


def test_nothing_that_a_model_writes_becomes_markup():
    assert translated("a & b", "html", becomes("<b> & &lt {% x")) == "&lt;b&gt; & &amp;lt &#123;% x"
    rng = random.Random(0)
    atoms = [
        "word",
        "Two words.",
        " ",
        " ",
        "\n",
        "&amp;",
        "<br>",
        "<!-- c -->",
        "<img alt='a'>",
        "<code>c &lt;</code>",
    ]
    atoms += ["<b>", "</b>", "<I>", "</I>", "<a href='?a&b'>", "</a>", "<p>", "</p>", "<li>", "<div>", "</div>"]
    for page in [PAGE[1:]] * 20 + ["".join(rng.choices(atoms, k=25)) for _ in range(300)]:
        assert skeleton(translated(page, "html", hostile(rng))) == skeleton(page)


@pytest.mark.parametrize(
    "head",
    [
        "<meta charset={}>",
        '<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset={}">',
        '<?xml version="1.0" encoding="{}"?>',
    ],
)
def test_a_page_that_leaves_ascii_declares_utf8(head):
    page = head.format("ISO-8859-1") + "<p>Open"
    assert translated(page, "html", becomes("Öffnen")) == head.format("utf-8") + "<p>Öffnen"
    assert translated(page, "html", shout) == page.replace("Open", "OPEN")


def test_absurd_nesting_is_refused_but_unclosed_tags_are_not():
    assert texts("<b>a " * DEEPEST + "</b>" * DEEPEST, "html")
    with pytest.raises(InputError, match="nested"):
        texts("<b>a " * (DEEPEST + 1) + "</b>" * (DEEPEST + 1), "html")
    assert texts("<div><font><b>a" * 3000, "html") == ["a"] * 3000
    assert texts("<b>a " * 3000, "html") == [" ".join("a" * 3000)]
