"""The manual's examples run as they stand, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from servers import MINILM, T5, serving
from typer.main import get_command

from regard.cli import app

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
OUTCOMES = {
    "README.md": lambda names: names["model"].translate("The house is small.", to="de") == "Das Haus ist klein.",
    "docs/translating.md": lambda names: names["found"].text == "Das Haus ist klein. Es ist alt.",
    "docs/explain.md": lambda names: "Katz" in names["page"].html and names["moved"].max() > 0.1,
    "docs/generating.md": lambda names: names["best"].text.startswith("Guten Morgen"),
    "docs/vectors.md": lambda names: names["candidates"][0].text == "capital",
    "docs/words.md": lambda names: names["words"].near("king", "-man", "+woman")[0].word == "Queen",
}
AT_HAND = {T5, MINILM, "google/flan-t5-small", "google-bert/bert-base-uncased", "words.vec"}
READERS_FILES = {
    "in.txt": "The house is small.\n",
    "sentences.txt": "The house is small.\n",
    "page.html": "<p>The <b>house</b> is small.</p>\n",
    "terms.csv": "house,Heim\n",
    "corpus.txt": "The king is a man, and the queen is a woman.\n",
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page, language):
    return "".join(code for kind, code in FENCE.findall(read(page)) if kind == language)


def calls(script):
    """What follows `regard` in each line that calls it, whether directly or through torchrun."""
    return re.findall(r"^ *(?:torchrun .* -m )?regard (.*)", script.replace("\\\n", ""), re.MULTILINE)


def parsed(call):
    """The command's name and its parameters. A call that the command line would refuse raises its error."""
    words, command, names = shlex.split(re.sub(r" [<>] \S+", "", call), comments=True), get_command(app), []
    while hasattr(command, "commands"):
        names.append(words.pop(0))
        command = command.commands[names[-1]]
    return " ".join(names), command.make_context(names[-1], words).params


def is_cheap(name, given):
    if name in ("train", "serve") or given.get("device", "auto") not in ("auto", "cpu"):
        return False
    return name == "words train" or given.get("lesson") or given["model"] in AT_HAND


def commands(command, name=""):
    yield name.strip(), command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


@pytest.mark.parametrize("page", OUTCOMES)
def test_python_examples(page):
    exec(examples(page, "python"), names := {})
    assert OUTCOMES[page](names)


def test_the_clients_examples():
    with serving("-m", T5, "-m", MINILM) as server:
        before, *after = examples("docs/serving.md", "python").split("http://127.0.0.1:5000")
        assert len(after) == 2  # each client is given its address
        exec(server.url.join([before, *after]), {})
        for route in ("/translate", "/v1/embeddings"):
            assert server.metric("regard_requests_total", route=route, status="200") == 1


@pytest.mark.parametrize("page", [page for page in PAGES if calls(examples(page, "sh"))])
def test_shell_examples_parse_and_the_cheap_ones_run(page, tmp_path):
    for name, content in READERS_FILES.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    for call in calls(examples(page, "sh")):
        name, given = parsed(call)
        if is_cheap(name, given):
            line = f'"{sys.executable}" -m regard {call}'
            done = subprocess.run(line, shell=True, cwd=tmp_path, input=b"", capture_output=True, check=False)
            assert done.returncode == 0, (call, done.stderr.decode())
            written = given.get("output") or (" > " in call and call.split()[-1])
            assert (tmp_path / written).read_bytes() if written else done.stdout, call


def test_each_help_has_examples_of_its_own_command():
    for name, command in commands(get_command(app)):
        shown = [parsed(call)[0] for call in calls(command.help)]
        assert shown, name
        assert all(each.startswith(name) for each in shown)


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    prose = re.sub("`[^`]*`", "", FENCE.sub("", read(page)))
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", FENCE.sub("", read(target)), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], path


def test_the_readme_lists_every_page():
    assert sorted(re.findall(r"^\| \[.*?\]\((.*?)\)", read("README.md"), re.MULTILINE)) == PAGES[1:]
