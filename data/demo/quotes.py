"""Two simulated models that quote the invented shop's delivery fees.

Both get about one quote in seven wrong, but not the same ones, as after a real swap of models.
"""

import re
from functools import partial
from zlib import crc32

#: In euros: for the first kilo, and for each further one.
FEES = {"Italy": (5, 1), "Germany": (8, 2), "Norway": (14, 3), "Canada": (22, 5), "Japan": (25, 6)}


async def _model(name: str, variables: dict[str, str]) -> str:
    question = variables["question"]
    first, further = next(fees for country, fees in FEES.items() if country in question)
    kilos = int(re.findall(r"(\d+) kg", question)[0])
    slips = crc32(f"{name}: {question}".encode()) % 7 == 0
    return f"{first + further * (kilos - 1 + slips)} euros"


current = partial(_model, "current")
cheaper = partial(_model, "cheaper 36")
