"""gensim's settings for a corpus of a given size."""

from typing import Any, Literal

Method = Literal["skipgram", "cbow", "fasttext"]

WORDS_TO_READ = 20_000_000  # a small corpus makes up for its size with more epochs


def recipe(method: Method, words: int) -> dict[str, Any]:
    settings = {
        "sg": int(method != "cbow"),
        "alpha": 0.025 if method == "skipgram" else 0.05,  # the rates of word2vec's and FastText's own programs
        "window": 5,
        "vector_size": 50 if words < 500_000 else 100 if words < 100_000_000 else 300,
        "epochs": min(max(round(WORDS_TO_READ / words), 5), 50),
        "min_count": 1 if words < 10_000 else 2 if words < 500_000 else 5,
        "sample": min(max(200 / words, 1e-4), 0.1),  # the usual 1e-4 would throw most of a small corpus away
    }
    if method == "fasttext":
        settings["bucket"] = min(max(words // 10, 10_000), 2_000_000)  # 2 million make a file of 800 MB
    return settings
