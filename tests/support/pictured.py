"""Cases with images and PDFs."""

import base64
import io
import re
from pathlib import Path

from PIL import Image, ImageDraw

from tests.support.files import write_suite


def picture(number, kind="PNG"):
    """Its width tells it apart."""
    image = Image.new("RGB", (200 + number, 120), (230, 236, 250))
    ImageDraw.Draw(image).text((20, 30), f"No. {number}", fill="navy", font_size=44)
    image.save(packed := io.BytesIO(), kind)
    return packed.getvalue()


def numbers_seen(call):
    """Of the pictures that a call has where its protocol wants them."""
    if call.protocol == "gemini":
        parts = call.body["contents"][-1]["parts"]
        found = [each["inline_data"]["data"] for each in parts if "inline_data" in each]
    elif call.protocol == "ollama":
        found = call.body["messages"][-1].get("images", [])
    else:
        parts = call.body["messages"][-1]["content"]
        found = [p["source"]["data"] for p in parts if p["type"] == "image"]
        urls = (p["image_url"]["url"] for p in parts if p["type"] == "image_url")
        found += [re.sub("^data:image/png;base64,", "", url) for url in urls]
    return [Image.open(io.BytesIO(base64.b64decode(each))).width - 200 for each in found]


def pictured_suite(count, ending="png", **settings):
    Path("photos").mkdir(exist_ok=True)
    for number in range(count):
        Path(f"photos/{number}.{ending}").write_bytes(picture(number, ending))
    cases = [
        {"id": f"c{n}", "file:photo": f"photos/{n}.{ending}", "expected": str(n)}
        for n in range(count)
    ]
    return write_suite(cases, **{"prompt": "Which number? {{photo}} Be brief."} | settings)
