"""The commands, as real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from sentences import sentences

from regard.cli.explain import DEFAULT_MODEL

REGARD = [sys.executable, "-m", "regard"]
GERMAN = ["translate", "-m", "google-t5/t5-small", "--to", "de"]
HOUSE, HAUS = "The house is small.", "Das Haus ist klein."
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")


@pytest.fixture(autouse=True)
def in_an_empty_folder(t5_small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin=b"", **environment):
    command = [*REGARD, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, env=os.environ | environment, check=False)


def test_arguments_stdin_and_files(tmp_path):
    assert run(*GERMAN, HOUSE, HOUSE).stdout.decode() == f"{HAUS}\n{HAUS}\n"
    layout = "\ufeff{0}\r\n\r\n  {0}  \r\n{0}"
    piped = run(*GERMAN, stdin=layout.format(HOUSE).encode())
    assert (piped.returncode, piped.stdout.decode(), piped.stderr) == (0, layout.format(HAUS), b"")

    (tmp_path / "in.txt").write_text(f"{HOUSE} €\n" * 2000, encoding="utf-16", newline="")
    assert run(*GERMAN, "-i", "in.txt", "-o", "out.txt", "--encoding", "utf-16", "--beam", 1).returncode == 0
    assert (tmp_path / "out.txt").read_bytes().decode() == f"{HAUS} €\n" * 2000


def test_json_has_an_object_for_each_line():
    lines = run(*GERMAN, "--json", stdin=f"{HOUSE}\r\n\n{HOUSE}\u2028".encode()).stdout.decode().splitlines()
    assert [tuple(json.loads(line).values())[:2] for line in lines] == [
        (HOUSE, HAUS),
        ("", ""),
        (f"{HOUSE}\u2028", f"{HAUS}\u2028"),
    ]


def test_json_has_the_details_of_each_sentence():
    (sentence,) = json.loads(run(*GERMAN, "--json", "--alternatives", 2, HOUSE).stdout)["sentences"]
    assert (sentence["source"], sentence["translation"], len(sentence["alternatives"])) == (HOUSE, HAUS, 2)
    assert [[4, 9], [4, 8]] in sentence["alignment"]
    assert 0.7 < sentence["confidence"] < 1


def test_a_document_is_known_by_its_extension_or_its_format(tmp_path):
    page, terms, output = tmp_path / "page.HTM", tmp_path / "terms.tsv", tmp_path / "out.html"
    page.write_text("<p>The <b>house</b>\nis small.</p>\n<pre>The house</pre>")
    terms.write_text("house\tHeim\n")
    run(*GERMAN, "-i", page, "-o", output, "--glossary", terms)
    assert output.read_text() == "<p>Das <b>Heim</b> ist klein.</p>\n<pre>The house</pre>"
    wrapped = run(*GERMAN, "--format", "paragraphs", stdin=b"The house is\nsmall.\n\nThank you.\n").stdout.decode()
    assert wrapped.startswith("Das Haus ist\nklein.\n\n")
    assert run(*GERMAN, "-i", page, "-o", terms, "--glossary", terms).returncode == 2


def test_a_piped_document_is_known_by_the_outputs_extension(tmp_path):
    page = "<p>{0}</p><script>say('{1}')</script>"
    run(*GERMAN, "-o", "out.html", stdin=page.format(HOUSE, HOUSE).encode())
    assert (tmp_path / "out.html").read_text() == page.format(HAUS, HOUSE)


def test_a_file_whose_structure_is_at_risk_is_refused_unless_it_is_called_text(tmp_path):
    (tmp_path / "table.CSV").write_text(HOUSE)
    refused = run(*GERMAN, "-i", "table.CSV")
    assert (refused.returncode, refused.stdout, b"--format text" in refused.stderr) == (2, b"", True)
    assert run(*GERMAN, "-i", "table.CSV", "--format", "text").stdout.decode() == HAUS


@pytest.mark.parametrize("command", [["embed", "A text."], ["explain", "--lesson"], ["words", "train", "corpus.txt"]])
def test_a_folders_name_is_no_files(tmp_path, command):
    assert b"new/ is a folder's name" in run(*command, "-o", "new/").stderr
    assert not (tmp_path / "new").exists()


@posix
def test_a_link_that_loops_and_a_closed_stderr_stop_nothing(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    subprocess.run([*REGARD, *GERMAN, HOUSE, "-o", "loop"], preexec_fn=partial(os.close, 2), check=True)
    assert (tmp_path / "loop").read_text() == f"{HAUS}\n"


def test_generate_writes_a_line_for_each_line():
    prompts = f"\ntranslate English to German: {HOUSE}\r\n \r\rtranslate English to French: {HOUSE}\n\n".encode()
    assert run("generate", *GERMAN[1:3], stdin=prompts).stdout.decode() == f"\n{HAUS}\n\n\nLa maison est petite.\n\n"
    best = json.loads(
        run("generate", *GERMAN[1:3], "--json", "--n-best", 3, f"translate English to German: {HOUSE}").stdout
    )
    assert (best["text"], best["token_ids"][-1], len(best["alternatives"])) == (HAUS, 1, 2)
    assert best["score"] > best["alternatives"][0]["score"] > best["alternatives"][1]["score"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["translate", "-m", "./nowhere", HOUSE], 1, "no folder"),
        (["translate", "-m", "truncated", HOUSE], 1, "model.safetensors is damaged"),
        (["translate", "--to", "de", HOUSE], 2, "--from and --to"),
        ([*GERMAN[:-1], "ko", HOUSE], 2, "de, fr, ro"),
        ([*GERMAN, "-i", "missing.txt"], 1, "missing.txt"),
        ([*GERMAN, "-i", "truncated"], 1, "Can't read truncated"),
        ([*GERMAN, "-i", "latin.txt"], 1, "line 5,001. Name its --encoding"),
        ([*GERMAN, "-i", "wide.txt"], 1, "line 1, which holds a NUL"),
        ([*GERMAN, "-i", "report.DOCX"], 1, "doesn't read .docx files"),
        ([*GERMAN, "-i", "news.gz"], 1, "Unpack it"),
        ([*GERMAN, "latin.txt"], 2, "Give -i"),
        (["embed", "--json", "latin.txt"], 2, "Give -i"),
        ([*GERMAN, HOUSE, "--glossary", "wide.txt"], 1, "Save it as CSV UTF-8"),
        ([*GERMAN, HOUSE, "--glossary", "terms.xlsx"], 1, "doesn't read .xlsx files"),
        (["translate", "--from", "en", "--to", "xx", HOUSE], 2, "isn't a language"),
        ([*GERMAN, "-i", "latin.txt", "--encoding", "klingon"], 2, "no encoding"),
        ([*GERMAN, "-i", "out.txt"], 2, "same file"),
        ([*GERMAN, "-i", "out.txt", HOUSE], 2, "not both"),
        ([*GERMAN, "--beam", 1000, HOUSE], 2, "beam must be"),
        ([*GERMAN, HOUSE, "-o", "nowhere/out.txt"], 1, "Can't write"),
        ([*GERMAN, HOUSE, "-o", "new/"], 1, "folder's name"),
    ],
)
def test_a_failure_gives_one_message_and_changes_no_file(zoo, tmp_path, arguments, status, message):
    os.truncate(shutil.copytree(zoo("marian"), tmp_path / "truncated") / "model.safetensors", 50_000)
    (tmp_path / "latin.txt").write_bytes(b"Hello.\n" * 5000 + b"Caf\xe9.\n")
    (tmp_path / "wide.txt").write_text(HOUSE, encoding="utf-16-le")
    (tmp_path / "out.txt").write_text("precious")
    result = run(arguments[0], "-o", "out.txt", *arguments[1:])
    (line,) = result.stderr.decode().splitlines()
    assert message in line
    assert (result.returncode, result.stdout, (tmp_path / "out.txt").read_text()) == (status, b"", "precious")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["latin.txt", "out.txt", "truncated", "wide.txt"]


@posix
def test_naming_stdout_as_the_output_still_appends(tmp_path):
    (tmp_path / "log").write_text("precious\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([*REGARD, *GERMAN, HOUSE, "-o", "/dev/stdout"], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == f"precious\n{HAUS}\n"


def test_python_exits_cleanly_with_a_stream_still_open(zoo):
    script = "import regard, sys; s = regard.load(sys.argv[1]).translate_stream(['Good day. ' * 500] * 99); next(s)"
    for _ in range(5):
        assert subprocess.run([sys.executable, "-c", script, zoo("marian")], check=False).returncode == 0


def test_a_line_is_answered_before_the_next_has_come():
    with subprocess.Popen([*REGARD, *GERMAN], **PIPES, bufsize=0) as process:
        for _ in range(2):
            process.stdin.write(f"{HOUSE}\n".encode())
            assert process.stdout.readline().decode() == f"{HAUS}\n"


def test_a_reader_that_stops_early_ends_it_quietly(tmp_path):
    (tmp_path / "big.txt").write_text("\n".join(sentences(10_000)))
    with subprocess.Popen([*REGARD, *GERMAN, "-i", "big.txt"], **PIPES) as process:
        assert process.stdout.readline()
        process.stdout.close()
        process.wait(60)
        assert process.stderr.read() == b""


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_partial_file(tmp_path, number):
    (tmp_path / "big.txt").write_text("\n".join(sentences(10_000)))
    command = [*REGARD, *GERMAN, "-i", "big.txt", "-o", "out.txt"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit "ignore"
    with subprocess.Popen(command, **PIPES, preexec_fn=heed) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*")):
            time.sleep(0.05)
        process.send_signal(number)
        assert (process.wait(10), process.stderr.read()) == (128 + number, b"")
    assert [path.name for path in tmp_path.iterdir()] == ["big.txt"]


@posix
def test_a_terminal_gets_a_progress_bar():
    ours, theirs = os.openpty()
    subprocess.run(
        [*REGARD, *GERMAN, HOUSE, "-o", "out.txt"], stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True
    )
    assert b"100%" in os.read(ours, 1 << 16)


def test_a_first_run_says_what_it_does_and_needs_no_cache_folder(zoo, tmp_path):
    (tmp_path / "file").touch()
    result = run("translate", "-m", zoo("marian"), HOUSE, REGARD_CACHE=str(tmp_path / "file" / "cache"))
    assert result.stdout == run("translate", "-m", zoo("marian"), HOUSE).stdout != b""
    notices = [line.split()[0] for line in result.stderr.decode().splitlines()]
    assert sorted(notices) == ["Can't", "Compiling", "Compiling", "Packing"]  # they go on side by side


def test_help_and_translating_import_nothing_heavy():
    def imported(*arguments):
        return {
            line.split("|")[-1].strip()
            for line in run(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr.decode().splitlines()
        }

    assert imported("--help") & {"numba", "numpy", "torch", "typer"} == {"typer"}
    assert imported(*GERMAN, HOUSE) & {"numba", "numpy", "torch", "transformers"} == {"numpy"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target\n,Haus\n,Katze\n", "both a term and its translation"),
        ("house,\ncat,\n", "both a term and its translation"),
        ("house\ncat\n", "no commas, semicolons or tabs"),
        ("house,Haus,Heim\ncat,Katze,Mieze\n", "Columns 1, 2, 3"),
    ],
)
def test_a_faulty_glossary_is_not_taken_for_a_corpus(tmp_path, content, message):
    (tmp_path / "terms.csv").write_text(content)
    said = run(*GERMAN, HOUSE, "--glossary", "terms.csv").stderr.decode()
    assert message in said
    assert not any(word in said for word in ("corpus", "masked", "sentence"))


def test_running_out_of_memory_says_how_much_was_wanted():
    script = "import numpy, regard.cli; regard.lesson = lambda: numpy.ones(1 << 57); regard.cli.main()"
    done = subprocess.run([sys.executable, "-c", script, "explain", "--lesson"], capture_output=True, check=False)
    assert done.stderr.decode().startswith("regard: Out of memory (Unable to allocate 1.00 EiB")


def test_a_page_is_not_saved_under_a_pictures_name(tmp_path):
    assert (run("explain", "--lesson", "-o", "lesson.pdf").returncode, list(tmp_path.iterdir())) == (2, [])


def test_explaining_with_only_a_source_language_takes_the_multilingual_model(zoo, tmp_path):
    shutil.copytree(zoo("bert"), tmp_path / DEFAULT_MODEL)  # a folder comes before the hub
    assert run("explain", "--from", "fr", "Le chat.").stdout == run("explain", "Le chat.").stdout != b""


def test_bash_completes_commands_and_options():
    def completed(line):
        asked = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" ")), "_REGARD_COMPLETE": "complete_bash"}
        return run(**asked).stdout.decode().split()

    assert completed("regard tra") == ["translate", "train"]
    assert completed("regard train memory.tmx --min") == ["--minutes"]
