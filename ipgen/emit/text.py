"""Turns templates and XML trees into the text of files."""

import functools
from typing import Any
from xml.etree import ElementTree

import jinja2


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("ipgen.emit"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **values: Any) -> str:
    """Templates are given identifiers that `interface.names` made safe, never a user's own text."""
    return _templates().get_template(template).render(values)


def xml_text(root: ElementTree.Element) -> str:
    # With no encoding declared, the file stays valid when an editor saves it as UTF-16.
    ElementTree.indent(root)
    return f'<?xml version="1.0"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
