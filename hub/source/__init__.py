"""Read the files of a folder, a zip, a tar or its numbered parts in one pass, extracting nothing.

A member's name is only ever a label. Nothing here or downstream opens or creates a path from it.
"""

from hub.source.containers import Select, SourceMember
from hub.source.source import Source, gather, open_source

__all__ = ["Select", "Source", "SourceMember", "gather", "open_source"]
