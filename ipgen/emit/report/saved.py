"""Keeps a simulation beside a build, so that the next command's page still shows it."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ipgen.activity import Activity, CacheUse, Call, Cost, PipeFill, PortActivity, Traffic, Wait
from ipgen.errors import Span


def activity_file(name: str, digest: str, activity: Activity) -> dict[str, str]:
    """Its text, by its name. It holds no spans, as lines can move while the hardware stays the same."""
    record = dataclasses.asdict(activity, dict_factory=lambda items: {k: v for k, v in items if k != "span"})
    return {_file(name): json.dumps({digest: record}) + "\n"}


def load_activity(folder: Path, name: str, digest: str, wait_spans: Sequence[Span]) -> Activity | None:
    """The saved simulation of the Verilog with this digest. A file that is missing or damaged holds none."""
    try:
        record = json.loads((folder / _file(name)).read_bytes())[digest]
        parts = {
            "ports": {int(location): _port(port) for location, port in record["ports"].items()},
            "waits": tuple(Wait(**wait, span=span) for wait, span in zip(record["waits"], wait_spans, strict=True)),
            "pipes": tuple(PipeFill(**pipe) for pipe in record["pipes"]),
            "calls": tuple(Call(**call) for call in record["calls"]),
            "caches": tuple(CacheUse(**cache) for cache in record.get("caches", ())),
        }
        return Activity(**record | parts)
    except (OSError, ValueError, TypeError, KeyError):
        return None


def _port(record: dict[str, Any]) -> PortActivity:
    parts = {"traffic": Traffic(**record["traffic"]), "costs": tuple(Cost(**cost) for cost in record.get("costs", ()))}
    return PortActivity(**record | parts)


def _file(name: str) -> str:
    return f"{name}_sim.json"
