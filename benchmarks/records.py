"""Keeps what took long to measure."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


def kept(record: Path, inputs: Iterable[bytes], measure: Callable[[], Any]) -> Any:
    """What `measure` gives, as JSON holds it. It is called only if the record is of other inputs."""
    key = hashlib.sha256(b"".join(inputs)).hexdigest()
    with contextlib.suppress(OSError, ValueError, KeyError):
        return json.loads(record.read_bytes())[key]
    result = measure()
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps({key: result}))
    return result
