"""Images and PDFs in cases. A text holds one as a mark of its type and hash."""

import re
from collections.abc import Iterable
from typing import NamedTuple

PDF = "application/pdf"
SUFFIXES = {f"image/{kind}": kind for kind in ("png", "jpeg", "gif", "webp")} | {PDF: "pdf"}
MARK = re.compile(rf"\[({'|'.join(SUFFIXES)}) ([0-9a-f]{{64}})\]")
DATA_URL = re.compile(rf"data:({'|'.join(SUFFIXES)});base64,([A-Za-z0-9+/]+=*)")


class Attachment(NamedTuple):
    media_type: str
    sha: str

    def __str__(self) -> str:
        return f"[{self.media_type} {self.sha}]"

    @property
    def file_name(self) -> str:
        return f"{self.sha[:16]}.{SUFFIXES[self.media_type]}"

    @property
    def noun(self) -> str:
        return "PDF" if self.media_type == PDF else "image"


def attachments_in(texts: Iterable[str]) -> list[Attachment]:
    return [*dict.fromkeys(Attachment(*found) for text in texts for found in MARK.findall(text))]


def attachment_of(text: str) -> Attachment | None:
    """If the text is just that."""
    return Attachment(*found.groups()) if (found := MARK.fullmatch(text)) else None


def briefly(text: str) -> str:
    return MARK.sub(lambda found: f"[{Attachment(*found.groups()).noun} {found[2][:6]}]", text)
