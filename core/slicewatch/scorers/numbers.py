"""The one reader of numbers: each whole, however it is grouped, scaled or typeset."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal, DecimalException

import regex

_MOST_CHARACTERS = 400
_SCALES = {
    2: "hundred 百",
    3: "thousand tausend mila mil тыс тысяч тысячи тысяча हज़ार हजार ألف 千 천",
    4: "万 萬 만",
    5: "lakh lakhs लाख",
    6: "million millions millionen mio mn millón millones milione milioni milhão milhões miljoen "
    "млн миллион миллиона миллионов مليون",
    7: "crore crores करोड़",
    8: "億 亿 억",
    9: "billion billions bn milliard milliards milliarde milliarden mrd miliardo miliardi miljard "
    "bilhão bilhões млрд миллиард миллиарда миллиардов مليار",
    12: "trillion trillions 兆",
}
_POWER_OF = {word: power for power, words in _SCALES.items() for word in words.split()}
#: Without a currency, these letters may as well be kelvins, metres or bytes.
_POWER_OF_LETTER = {"k": 3, "K": 3, "m": 6, "M": 6, "B": 9}
_UNSPACED_SCALES = "百千万萬億亿兆천만억"
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
_SMALL += "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_WORDS = {
    **{word: n for n, word in enumerate(_SMALL.split())},
    **{word: 10 * n for n, word in enumerate(_TENS.split(), start=2)},
    **{word: n for n, word in enumerate(_ORDINALS.split(), start=1)},
}
_SPELLED = regex.compile(
    rf"\b(?:(?:{_TENS.replace(' ', '|')})[ -])?(?:{'|'.join(_WORDS)})\b"
    r"|[〇零一二两三四五六七八九十][〇零一二两三四五六七八九十百千万萬億亿]*",
    regex.IGNORECASE,
)
_SCALE = "|".join(sorted(_POWER_OF.keys() - {*_UNSPACED_SCALES}, key=len, reverse=True))
_SCALED = regex.compile(
    rf"(?: ?(?P<word>[{_UNSPACED_SCALES}]|(?i:{_SCALE})(?![\p{{L}}\p{{M}}])))+"
    r"|(?P<letter>[kKmMB])(?![\p{Latin}\d/])"
)
_GAP = r"(?:[ \u00a0\u202f\u2009'’٬_]|\\[, !;:]|\\thinspace ?)"
_MARK = r"(?:[.,٫．]|\{[.,]\})"
# Digits that follow a Latin letter, as in H2O or GPT-4, belong to a name.
_NUMBER = regex.compile(
    rf"""(?P<minus>(?<![\p{{Latin}}\d)%])[-−–－‐‑]|(?i:\b(?:minus|negative)\ ))?
    (?P<currency>\\?\p{{Sc}})?
    (?:
        (?:(?P<whole>\d+)\ ?)?\\[dt]?frac\{{\ *(?P<over>-?\d+)\ *\}}\{{\ *(?P<under>\d+)\ *\}}
      | \\[dt]?frac(?P<over>\d)(?P<under>\d)
      | (?:(?P<whole>\d+)\ ?)?(?P<vulgar>[¼-¾⅐-⅞])
      | (?:(?<![\p{{Latin}}_\d.])(?<!\p{{Latin}}[-‐‑])|(?<=\\[a-z]+))
        (?:
            (?P<joined>\d+(?::\d\d)+|\d{{4}}-\d\d-\d\d|\d+(?:/\d+){{2,}})(?!\d)
          | (?:(?P<whole>\d+)\ )?(?P<over>\d+)[/⁄](?P<under>\d+)(?![\d/]|\.\d)
          | (?P<digits>(?!0)\d{{1,3}}(?:{_GAP}\d{{3}})+(?!\d)(?:{_MARK}\d+)?
              | \d+(?:{_MARK}\d+)*|\.\d+)
            (?:
                [eE](?P<tens>[-+−]?\d{{1,3}})(?!\d)
              | (?P<times>\ ?(?:[×x*·⋅]|\\times|\\cdot)\ ?10)?
                (?:(?:\^|\*\*)[{{(]?(?P<power>[-+−]?\d{{1,3}})[}})]?|(?P<power>⁻?[⁰¹²³⁴-⁹]{{1,3}}))
            )?
        )
    )""",
    regex.VERBOSE,
)
_GROUPED = regex.compile(r"[1-9]\d{0,2}(?:([.,])\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}")


@dataclass(frozen=True, slots=True)
class Number:
    start: int
    end: int
    #: None for what is no one number, such as 12.05.2024 or 10:30.
    value: Decimal | None
    #: What else it may mean: 1.234 is over a thousand in German, and 5m may be five million.
    others: tuple[Decimal, ...] = ()

    @property
    def readings(self) -> tuple[Decimal, ...]:
        return self.others if self.value is None else (self.value, *self.others)

    def times(self, factor: Decimal) -> "Number":
        value = None if self.value is None else self.value * factor
        return replace(self, value=value, others=tuple(each * factor for each in self.others))


def numbers_in(text: str, *, spelled: bool = False) -> list[Number]:
    """With `spelled`, also those in English words and Chinese characters."""
    found = [_scaled(text, _read(each), bool(each["currency"])) for each in _NUMBER.finditer(text)]
    if spelled:
        found += (_scaled(text, _read_words(each), False) for each in _SPELLED.finditer(text))
        found.sort(key=lambda each: each.start)
    return list(_summed(text, found))


def _read(found: regex.Match[str]) -> Number:
    try:
        value, *others = _readings(found) if len(found[0]) <= _MOST_CHARACTERS else [None]
    except DecimalException:  # a division by zero
        value, others = None, []
    number = Number(
        found.start(), found.end(), value, tuple(each for each in others if each is not None)
    )
    return number.times(Decimal(-1)) if found["minus"] else number


def _readings(found: regex.Match[str]) -> list[Decimal | None]:
    """The usual one first."""
    if found["joined"]:
        return [None, *map(Decimal, regex.findall(r"\d+", found["joined"]))]
    if not found["digits"]:
        over, under = found["over"], found["under"]
        if found["vulgar"]:
            over, under = unicodedata.normalize("NFKC", found["vulgar"]).split("⁄")
        return [Decimal(found["whole"] or 0) + Decimal(over) / Decimal(under)]
    readings = _of_digits(found["digits"])
    if not (written := found["tens"] or found["power"]):
        return readings
    power = int(unicodedata.normalize("NFKC", written).replace("−", "-"))
    is_scientific = found["tens"] or found["times"]
    return [each and (each.scaleb(power) if is_scientific else each**power) for each in readings]


def _of_digits(written: str) -> list[Decimal | None]:
    marked = regex.sub(r"[{}]", "", regex.sub(_GAP, "", written)).translate(
        {0x66B: ".", 0xFF0E: "."}
    )
    plain = "".join(str(unicodedata.decimal(each, each)) for each in marked)
    parts = regex.split(r"[.,]", plain)
    whole, decimal = Decimal("".join(parts)), Decimal(f"{''.join(parts[:-1])}.{parts[-1]}")
    if len(parts) == 1:
        return [whole]
    mark, before = plain[-len(parts[-1]) - 1], plain[: -len(parts[-1]) - 1]
    if len(parts) == 2:
        if not _GROUPED.fullmatch(plain):
            return [decimal]
        return [whole, decimal] if mark == "," else [decimal, whole]
    if mark not in before and _GROUPED.fullmatch(before):
        return [decimal]
    if len(set(regex.findall(r"[.,]", plain))) == 1 and _GROUPED.fullmatch(plain):
        return [whole]
    return [None, *(Decimal(each) for each in parts)]


def _read_words(found: regex.Match[str]) -> Number:
    if found[0].isascii():
        words = regex.split("[ -]", found[0].lower())
        return Number(found.start(), found.end(), Decimal(sum(_WORDS[each] for each in words)))
    total = section = digit = 0
    for value in (int(unicodedata.numeric(each, 2)) for each in found[0]):  # Unicode lacks 两
        if value >= 10_000:
            total, section, digit = total + (section + digit) * value, 0, 0
        elif value >= 10:
            section, digit = section + (digit or 1) * value, 0
        else:
            digit = 10 * digit + value
    return Number(found.start(), found.end(), Decimal(total + section + digit))


def _scaled(text: str, number: Number, has_currency: bool) -> Number:
    if number.value is None or not (scale := _SCALED.match(text, number.end)):
        return number
    letter = scale["letter"]
    words = (_POWER_OF[each.lower()] for each in scale.captures("word"))
    larger = number.times(Decimal(10) ** (_POWER_OF_LETTER[letter] if letter else sum(words)))
    if letter and letter != "k" and not has_currency:
        return replace(number, others=(*number.others, *larger.readings))
    return replace(larger, end=scale.end())


def _summed(text: str, numbers: list[Number]) -> Iterator[Number]:
    """1億2000万 and "two thousand five hundred" are one number each."""
    last: Number | None = None
    for number in numbers:
        if last and number.start < last.end:
            continue
        if last and last.value and number.value and _goes_on(text, last, number):
            last = Number(last.start, number.end, last.value + number.value)
            continue
        if last:
            yield last
        last = number
    if last:
        yield last


def _goes_on(text: str, last: Number, number: Number) -> bool:
    if not 0 < (number.value or 0) < (last.value or 0) or number.start - last.end > len(" and "):
        return False
    gap, ending = text[last.end : number.start], text[last.start : last.end].split()[-1]
    if ending[-1] in _UNSPACED_SCALES:
        return gap in ("", " ")
    return ending.lower() in _POWER_OF and gap in (" ", " and ") and text[number.start].isalpha()
