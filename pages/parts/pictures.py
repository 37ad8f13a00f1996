"""Shows cases' images and PDFs in the place of their marks."""

import base64
import io
import threading

import streamlit as st
from markupsafe import Markup, escape

from pages.parts.connection import current_context
from slicewatch import disk, store
from slicewatch.model.attachments import MARK, PDF, Attachment, briefly

_PIXELS, _PAGES = 900, 4
#: PDFium is not thread-safe.
_drawing = threading.Lock()


def with_pictures(text: str) -> Markup:
    return Markup(MARK.sub(lambda found: _shown(Attachment(*found.groups())), escape(text)))


def _shown(attachment: Attachment) -> str:
    try:
        pictures, left = _pictures(attachment)
    except LookupError:
        return f"{briefly(str(attachment))} (not in this store)"
    except Exception:  # each format's reader has errors of its own
        return f"{briefly(str(attachment))} (it can't be drawn)"
    tags = (
        f'<img tabindex="0" alt="{briefly(str(attachment))}" src="{each}">' for each in pictures
    )
    more = f'<span class="aside">and {left:,} more pages</span>' if left else ""
    return f'<span class="pictures">{"".join(tags)}{more}</span>'


@st.cache_resource(max_entries=300, show_spinner=False)
def _pictures(attachment: Attachment) -> tuple[list[str], int]:
    """Small copies as data URLs, and how many pages are left out."""
    from PIL import Image, ImageOps

    content = store.attachments.get(current_context(), attachment.sha)
    if (content := content or disk.attachments.content_of(attachment.sha)) is None:
        raise LookupError
    if attachment.media_type == PDF:
        import pypdfium2

        with _drawing, pypdfium2.PdfDocument(content) as document:
            pages = [document[n] for n in range(min(_PAGES, len(document)))]
            images = [p.render(_PIXELS / max(p.get_size())).to_pil().copy() for p in pages]
            left = len(document) - len(pages)
    else:
        images, left = [ImageOps.exif_transpose(Image.open(io.BytesIO(content)))], 0
    urls = []
    for image in images:
        image.thumbnail((_PIXELS, _PIXELS))
        image.convert("RGBA").save(packed := io.BytesIO(), "WEBP", quality=80)
        urls.append(f"data:image/webp;base64,{base64.b64encode(packed.getvalue()).decode()}")
    return urls, left
