"""Why a kernel takes over twice its limit. The docs show a line only while its kernel does."""

REASONS: dict[str, str] = {}
