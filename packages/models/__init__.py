from packages.models.drafts import BaseDraft, Draft
from packages.models.locks import StoredLock
from packages.models.outcomes import DraftOutcome, Ending
from packages.models.servers import HasSource, Icon, IconFile, Revision, Server, SourceKind

__all__ = [
    "BaseDraft",
    "Draft",
    "DraftOutcome",
    "Ending",
    "HasSource",
    "Icon",
    "IconFile",
    "Revision",
    "Server",
    "SourceKind",
    "StoredLock",
]
