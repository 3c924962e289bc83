"""The one description of an IP's outside. Hardware, manifest, board spec, drivers and runtime all read it."""
