"""The options that commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from regard.cli.writing import output_path

MODEL_HELP = "A Hugging Face name, or a folder."


def output_file(help: str) -> Any:
    return Option("--output", "-o", metavar="FILE", parser=output_path, help=help)


Model = Annotated[str, Option("--model", "-m", metavar="MODEL", help=MODEL_HELP)]
Texts = Annotated[
    list[str] | None, Argument(metavar="[TEXT]...", help="One line each. Without any, -i or stdin is read.")
]
Input = Annotated[Path | None, Option("--input", "-i", metavar="FILE", help="Read this file.")]
Output = Annotated[Path | None, output_file("Write this file, in UTF-8, instead of stdout.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The input's encoding.")]
Beam = Annotated[int | None, Option(metavar="N", help="The beam's width; 1 is greedy. By default, the model's own.")]
Precision = Annotated[
    Literal["int8", "bfloat16", "float32"] | None,
    Option(help="By default, int8 on the CPU and bfloat16 on a GPU. float32 is exact, and slower."),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda", "mps"], Option(help="auto takes an NVIDIA GPU if PyTorch can use one.")
]
Threads = Annotated[int | None, Option(metavar="N", help="By default, one for each usable core.")]
Json = Annotated[bool, Option("--json", help="Write one JSON object for each line.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no notices.")]
