"""The figures that a text states: amounts with their units, times of day and dates."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import regex

from slicewatch.scorers.numbers import Number, numbers_in

_DAY = 86_400
#: By kind: each unit's size, and its names. Units of one kind can be converted.
_UNITS: dict[str, dict[Fraction | int, str]] = {
    "time": {
        Fraction(1, 1000): "ms millisecond",
        1: "s sec second sekunde seconde segundo 秒",
        60: "min minute minuto minuti 分钟 分",
        3_600: "h hr hour stunde heure hora ore 小时 時間",
        _DAY: "day tag tage tagen jour día dia giorno giorni 天 日",
        7 * _DAY: "week woche semaine semana settimana settimane 周 週間",
    },
    "months": {
        1: "month monat monate mois mes meses mese mesi 个月 ヶ月 か月",
        12: "year yr jahr jahre an année año ano anno anni 年",
    },
    "mass": {
        Fraction(1, 10**6): "µg μg mcg microgram",
        Fraction(1, 1000): "mg milligram",
        1: "g gram gramm gramme",
        1_000: "kg kilo kilogram kilogramm",
        10**6: "tonne",
    },
    "pounds": {1: "£ gbp lb pound", Fraction(1, 16): "oz ounce"},
    "length": {
        Fraction(1, 1000): "mm millimetre millimeter",
        Fraction(1, 100): "cm centimetre centimeter",
        1: "m metre meter",
        1_000: "km kilometre kilometer",
    },
    "inches": {1: "inch inches", 12: "ft foot feet", 36: "yd yard", 63_360: "mi mile"},
    "volume": {Fraction(1, 1000): "ml millilitre milliliter", 1: "l litre liter"},
    "gallons": {1: "gal gallon", Fraction(1, 4): "quart", Fraction(1, 8): "pint"},
    "spoons": {1: "tsp teaspoon", 3: "tbsp tablespoon", 48: "cup"},
    "area": {1: "m² m2 sqm", 10**4: "ha hectare", 10**6: "km² km2"},
    "acres": {1: "acre"},
    "torque": {1: "nm n·m"},
    "foot-pounds": {1: "ft-lb lb-ft foot-pound"},
    "speed": {1: "km/h kph"},
    "miles an hour": {1: "mph"},
    "knots": {1: "knot"},
    "pressure": {1: "pa pascal", 100: "hpa mbar", 1_000: "kpa", 10**5: "bar"},
    "psi": {1: "psi"},
    "frequency": {1: "hz hertz", 10**3: "khz", 10**6: "mhz", 10**9: "ghz"},
    "voltage": {1: "v volt", 1_000: "kv"},
    "current": {1: "amp ampere", Fraction(1, 1000): "milliamp"},
    "bits": {10**3: "kbit kbps kb/s", 10**6: "mbit mbps mb/s megabit", 10**9: "gbit gbps gb/s"},
    "data": {
        10**3: "kb kilobyte",
        10**6: "mb megabyte",
        10**9: "gb gigabyte",
        10**12: "tb terabyte",
    },
    "power": {1: "w watt", 1_000: "kw kilowatt"},
    "energy": {1: "wh", 1_000: "kwh"},
    "dollars": {1: "$ usd dollar dólar dólares"},
    "euros": {1: "€ eur euro"},
    "cents": {1: "¢ cent"},
    "yen": {1: "¥ jpy yen 円 元"},
    "rupees": {1: "₹ inr rupee"},
    "francs": {1: "chf franc franken"},
    "celsius": {1: "°c ℃ celsius"},
    "fahrenheit": {1: "°f ℉ fahrenheit"},
    "share": {1: "% ％ percent prozent pourcent"},
}
_UNIT_OF = {
    name: (kind, size)
    for kind, sizes in _UNITS.items()
    for size, names in sizes.items()
    for name in names.split()
}
_NAMES = "|".join(map(regex.escape, sorted(_UNIT_OF, key=len, reverse=True)))
_UNIT = regex.compile(
    rf"[ -]?(?:(?:business|working|calendar|degrees?) )?({_NAMES})[sn]?(?!\p{{Latin}})",
    regex.IGNORECASE,
)
_CLOCK = regex.compile(
    r"(?<![\d:.,])(?P<hour>\d\d?)"
    r"(?:(?:[:.](?P<minute>\d\d))? ?(?P<half>[ap])(?:m\b|\.m\.)|:(?P<minute>\d\d)(?![\d:]))",
    regex.IGNORECASE,
)
_NOON = regex.compile(r"\b(?:12 )?(?:noon|midday|(midnight))\b", regex.IGNORECASE)
_DATE = regex.compile(r"\b(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)\b")
_MONTHS = (
    "january jan januar janvier enero gennaio",
    "february feb februar février febrero febbraio",
    "march märz mars marzo",
    "april apr avril abril aprile",
    "mai mayo maggio",
    "june jun juni juin junio giugno",
    "july jul juli juillet julio luglio",
    "august aug août agosto",
    "september sep sept septembre septiembre settembre",
    "october oct oktober octobre octubre ottobre",
    "november nov novembre noviembre",
    "december dec dezember décembre diciembre dicembre",
)
_WEEKDAYS = (
    "monday montag lundi lunes lunedì",
    "tuesday dienstag mardi martes martedì",
    "wednesday mittwoch mercredi miércoles mercoledì",
    "thursday donnerstag jeudi jueves giovedì",
    "friday freitag vendredi viernes venerdì",
    "saturday samstag samedi sábado sabato",
    "sunday sonntag dimanche domingo domenica",
)
_PERIODS = (
    "hour hourly",
    "day daily",
    "week weekly",
    "month monthly",
    "year yearly annually annum",
)
_NAMED = {
    name: (kind, number)
    for kind, rows in {"month": _MONTHS, "weekday": _WEEKDAYS}.items()
    for number, names in enumerate(rows, start=1)
    for name in names.split()
} | {"may": ("month", 5)}
_PERIOD_OF = {name: number for number, names in enumerate(_PERIODS) for name in names.split()}
# "May" is a month only where it has a capital, and starts no sentence.
_NAME = regex.compile(
    rf"\b(?:(?i:({'|'.join(_NAMED.keys() - {'may'})})s?)|(?<=[\w,] )(May)|(May)(?= \d))\b"
)
_PERIOD = regex.compile(
    r"(?:\b(?:per|every|each|next|last|this) |(?<=\d[^.]{0,20})(?: an? |/))"
    r"(hour|day|week|month|year|annum)\b|\b((?:hour|dai|week|month|year|annual)ly)\b",
    regex.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Quantity:
    start: int
    end: int
    #: Only figures of one sort can stand in each other's place.
    sort: str
    #: All that it may mean, as written.
    values: frozenset[Hashable]
    unit: str = ""
    #: The same in the smallest common measure of its unit.
    amounts: frozenset[Hashable] = frozenset()

    def agrees_with(self, other: "Quantity") -> bool:
        if self.unit and other.unit:
            return self.unit == other.unit and not self.amounts.isdisjoint(other.amounts)
        return self.sort == other.sort and not self.values.isdisjoint(other.values)


def quantities_in(text: str) -> list[Quantity]:
    found = list(_times_and_dates(text))
    taken = {at for each in found for at in range(each.start, each.end)}
    numbers = (each for each in numbers_in(text, spelled=True) if each.start not in taken)
    return sorted([*found, *(_amount(text, each) for each in numbers)], key=lambda q: q.start)


def _times_and_dates(text: str) -> Iterator[Quantity]:
    for time in _CLOCK.finditer(text):
        hour, minute, half = int(time["hour"]), int(time["minute"] or 0), time["half"]
        hours = [hour % 12 + 12 * (half in "pP")] if half else [hour, hour + 12 * (hour < 12)]
        bare = [hour] if not minute else []  # it agrees with "at 9"
        amounts = frozenset((each, minute) for each in hours)
        yield Quantity(time.start(), time.end(), "number", amounts | {*bare}, "clock", amounts)
    for time in _NOON.finditer(text):
        amounts = frozenset([(0 if time[1] else 12, 0)])
        yield Quantity(time.start(), time.end(), "number", amounts | {12}, "clock", amounts)
    for date in _DATE.finditer(text):
        for part, sort in (("year", "number"), ("month", "month"), ("day", "number")):
            yield Quantity(date.start(), date.end(), sort, frozenset([int(date[part])]))
    for name in _NAME.finditer(text):
        sort, number = _NAMED[name[name.lastindex].casefold()]
        yield Quantity(name.start(), name.end(), sort, frozenset([number]))
    for period in _PERIOD.finditer(text):
        number = _PERIOD_OF[period[period.lastindex].casefold()]
        yield Quantity(
            period.start(period.lastindex),
            period.end(period.lastindex),
            "period",
            frozenset([number]),
        )


def _amount(text: str, number: Number) -> Quantity:
    written = text[number.start : number.end]
    if number.value is None:
        return Quantity(number.start, number.end, "number", frozenset([number.others]))
    values = frozenset(map(Fraction, number.readings))
    after, sign = _UNIT.match(text, number.end), regex.search(r"\p{Sc}", written)
    if text.startswith("月", number.end):
        return Quantity(number.start, number.end + 1, "month", values)
    kind, size = _UNIT_OF.get(sign[0] if sign else after[1].lower() if after else "", ("", 1))
    if after and after[1].endswith("B/s"):  # only the capital tells bytes from bits
        size *= 8
    end = after.end() if after and not sign else number.end
    return Quantity(number.start, end, "number", values, kind, frozenset(v * size for v in values))
