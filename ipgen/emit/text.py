"""Turns templates and XML trees into the text of files."""

import contextlib
import functools
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import jinja2
import jinja2.bccache
import platformdirs


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling a template takes ten times as long as filling it in. A build does not depend on this cache."""

    def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


@functools.cache
def templates(package: str) -> jinja2.Environment:
    """Those in a package's `templates` folder. Values are escaped in the ones that are named `.html`."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        bytecode_cache=_CompiledTemplates(str(platformdirs.user_cache_path("ipgen") / "templates")),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **values: Any) -> str:
    """Templates are given identifiers that `interface.names` made safe, never a user's own text."""
    return templates("ipgen.emit").get_template(template).render(values)


def xml_text(root: ElementTree.Element) -> str:
    # With no encoding declared, the file stays valid when an editor saves it as UTF-16.
    ElementTree.indent(root)
    return f'<?xml version="1.0"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
