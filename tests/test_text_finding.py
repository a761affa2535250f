"""Sentences, what must stay as it is, and terms: all without a model."""

import pytest

from regard.text.glossary import Glossary
from regard.text.keeping import apart, kept
from regard.text.prose import Prose
from regard.text.sentences import find_sentences


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", '"We are happy.| Thank you.| Good night."| (It was late.| We left.)'),
        ("en", '"Why?" she asked Ms. Lee.| It\'s John\'s.| Say "O.K., go."'),
        ("en", "Take vitamin C\xa0.| It helps."),
        ("en", "It starts at 7 p.m. ET, e.g. On time.| We left at 5 p.m.| They walked approx. 5 km."),
        ("en", "Max. load is 9 kg, incl. VAT.| I met Max.| It holds max. 4 cups.| Take 2 tsp.| Stir."),
        ("de", "Es kostet inkl. Versand mind. Zehn Euro.| Gut."),
        ("en", "He lives in the U.S.| The U.S. Senate met Gov. J. K. Brown.| It cost $3.50."),
        ("en", "See https://example.org/a?b=C.| Then {x. Y} is here."),
        ("en", "|".join([" One more sentence."] * 2000)),
        ("fr", "« Bonjour.| Ça va ? »| Il part."),
        ("fr", "M. Dupont et Mme. Durand habitent av. Foch.| Quoi ?| En 52 av. J.-C.| César gagne."),
        ("de", "„Gut.| Sehr gut.“| Er ging am 3. Mai."),
        ("de", "Er war der 2. Sieger im 19. Jahrhundert, z. B. Dr. Müller.| Er wurde 25.| Sie nicht."),
        ("zh", "他说：“你好。|再见。”|“好。”"),
        ("zh", "增長了3.5%。|18 球為一局。|真的嗎?|「是的？」，他說。"),
        ("ko", '안녕하세요.| 저는 학생입니다.|오늘은 2018. 9. 30. 일요일입니다!| "가자." 라고 말했다.| 3.5% 올랐다.'),
    ],
)
def test_where_sentences_end(language, marked):
    found = find_sentences(Prose(marked.replace("|", "")), language)
    assert [each.text for each in found] == [each.strip() for each in marked.split("|")]


def test_bullets_leaders_and_emoji_at_the_ends_are_no_part_of_a_sentence():
    text = "> - 🙂 Hello 👋 there 👍🏽\nIntroduction ........ 5\n=====\n# Done.🎉 Next"
    found = [each.text for each in find_sentences(Prose(text), "en")]
    assert found == ["Hello 👋 there", "Introduction", "Done.", "Next"]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "1. One\n2) Two\n(c) Three\n- [x] Four\n1.2. Five", ["One", "Two", "Three", "Four", "Five"]),
        ("en", "3.5 million came.", ["3.5 million came."]),
        ("de", "3. Mai 2020\n2) Zwei", ["3. Mai 2020", "Zwei"]),
        ("en", "| Name | The price |\nAge    Eye  colour, a|b", ["Name", "The price", "Age", "Eye  colour, a|b"]),
    ],
)
def test_nor_are_the_numbers_of_a_list_or_the_gaps_in_a_table(language, text, expected):
    assert [each.text for each in find_sentences(Prose(text), language)] == expected


@pytest.mark.parametrize(
    "item",
    [
        *["https://example.org/a_b?x=1&y=%20#z", "www.example.org", "https://en.wikipedia.org/wiki/Go_(game)"],
        *["https://ja.wikipedia.org/wiki/東京", "example.org/docs/", "127.0.0.1:5000", "ana.o'neil+x@mail.example.org"],
        *["/usr/local/bin", "~/.config/app", "../a.txt", "src/main.c", "C:\\Program Files\\App\\a.exe", ".gitignore"],
        *["\\\\host\\share", "%APPDATA%\\x", "README.md", "v1.2.3", "@ana", "#news", "--dry-run", "snake_case"],
        *["%s", "%d", "%.2f", "%1$s", "%(dir)s", "%@", "%1", "%USER%", "%{name}", "{}", "{0}", "{name:>8}", "{{ a }}"],
        *["{% if x %}", "${HOME}", "$HOME", "{n, plural, one {# file} other {# files}}", "[NAME]", ":name", ":smile:"],
        *["\\(a + f(x)\\)", "\\[x = y\\]", "$$x = y$$"],
        *["$(name)", "<%= user.name %>", "<?= $name ?>"],
        *["<b>", "</s>", "<br/>", "&amp;", "\\n", "`a b`", "os.path.join()", "run()", "__init__"],
        *["🙂", "👩‍👩‍👧", "👍🏽", "🇩🇪", "1️⃣", "❤️", "™", "½"],
    ],
)
@pytest.mark.parametrize("sentence", ["Use {} now.", "({}).", "Is it {}?", '"{}", he said', "请看{}。"])
def test_what_is_kept(item, sentence):
    text = sentence.format(item)
    if not (sentence.startswith("请") and item[0] in "/~.:-"):  # there, these might be punctuation
        assert [each.written for each in kept(text, 0, len(text))] == [item]


@pytest.mark.parametrize(
    "text",
    [
        "It rose 5% in 2018, or 3.5% a year, to $40 million, e.g. in the U.S. and/or at 7 p.m. on 1/2/2020.",
        "He said: it is 1.000.000 km/h--fast--and x < 3 but y > 2 [sic], No. #1, 50% off, US$5, R&D.",
        "He said ``it is old'' and ``it is new'', `So it is' and `No'.",
    ],
)
def test_ordinary_text_is_not(text):
    assert not list(kept(text, 0, len(text)))


TERMS = {
    "hard disk": "A",
    "hard": "B",
    "Apple": "C",
    "C++": "D",
    "東京": "E",
    "서울": "F",
    "user's guide": "G",
    "कम": "H",
    "café": "I",
    "\u095bरा": "K",  # no normal form keeps this letter
    "cre\u0300me": "J",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The hard disk is hard, not hardly diehard.", "AB"),
        ('Hard disk. "Hard," he said, Hard.', "AB"),
        ("An apple from Apple's shop.", "C"),
        ("C++ and hard\xa0disk-based user’s guide", "DAG"),
        ("我在東京工作", "E"),
        ("서울에 산다. 동서울", "F"),
        ("कमी कम", "H"),
        ("A cafe\u0301, a café crème and a cafe.", "IIJ"),
        ("THE HARD DISK OF AN APPLE", "AC"),
        ("It is HARD.", ""),
        ("我在用 HARD DISK", ""),
        ("\u095bरा, \u091c\u093cरा", "KK"),
    ],
)
def test_terms_are_whole_words_in_their_own_case(text, expected):
    assert "".join(each.written for each in apart(Glossary(TERMS).find(text, 0, len(text)))) == expected
