"""Generated tables inside the hand-written pages, each between <!-- name --> and <!-- /name -->."""

import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from keras_symsr.cores import core_count
from keras_symsr.presets.records import presets

ROOT = Path(__file__).resolve().parent.parent

SCALES = 2, 3, 4


def families() -> list[str]:
    """Those with a preset at each scale, in the order that they are listed in."""
    return [preset.family for preset in presets().values() if preset.scale == 3]


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def hardware() -> str:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", info, re.MULTILINE))
    name = (
        "{model name} (family {cpu family}, model {model})".format_map(fields)
        if len(fields) == 3
        else platform.machine()
    )
    return f"{core_count()} cores of an {name}" if name[0] in "AI" else f"{core_count()} cores of {name}"


def publish(page: str, name: str, text: str, write: bool = True) -> None:
    """Prints `text`, and if `write` puts it in its place in the page."""
    print(text, end="\n\n", flush=True)
    if not write:
        return
    path = ROOT / page
    before, rest = path.read_text().split(f"<!-- {name} -->")
    after = rest.split(f"<!-- /{name} -->")[1]
    path.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}")
