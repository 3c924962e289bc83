"""Tables in Markdown, and their places in a page."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path


def table(head: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> str:
    """The first `labels` columns are text, and the rest figures."""
    body = [head, *rows]
    widths = [max(len(row[k]) for row in body) for k in range(len(head))]
    cells = [[(str.ljust if k < labels else str.rjust)(text, widths[k]) for k, text in enumerate(row)] for row in body]
    cells.insert(1, ["-" * (width - 1) + ("-" if k < labels else ":") for k, width in enumerate(widths)])
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def update_page(page: Path, sections: dict[str, str]) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->`."""
    text = page.read_text("utf-8")
    for name, section in sections.items():
        text = re.sub(f"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", section + "\n", text)
    page.write_text(text, "utf-8")
