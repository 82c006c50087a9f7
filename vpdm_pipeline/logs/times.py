"""Times in the ways that programs, spreadsheets and people write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, get_args

import polars as pl

from ..errors import VpdmError
from .cells import TIME, as_text

DateOrder = Literal["dmy", "mdy", "ymd"]

EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
EXCEL_1970, EXCEL_2100 = 25569, 73051

# English, Spanish, Portuguese, French, German and Italian.
MONTHS = [
    "jan|ene|gen", "feb|f[eé]v", "m[aä]r|mrz", "apr|abr|avr", "ma[yig]", "jun|juin|giu",
    "jul|juil|lug", "aug|ago|ao[uû]", "se[pt]", "o[ckt]t|out", "nov", "d[eéi]c|dez",
]  # fmt: skip
# Hours from UTC. Names with several meanings, such as CST and IST, are left out.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "jst": 9, "kst": 9, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

ISO = re.compile(
    r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d{3}|\.\d{6}|\.\d{9})?(Z| UTC|[+-][01]\d(?::?[0-5]\d)?)?", re.ASCII
)
NUMERIC_DATE = r"^([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4}|[0-9]{2})(?:[^0-9]|$)"
WRITTEN = (
    r"^(?<a>[0-9]{1,4})[-/. ] ?(?<b>[0-9]{1,2})[-/. ] ?(?<c>[0-9]{1,4})\.?"
    r"(?:(?:t|,? |_)(?:at |- )?(?<before>[ap]m)? ?(?<hour>[0-9]{1,2})"
    r"(?:[:.h](?<minute>[0-9]{1,2})(?:[:.](?<second>[0-9]{1,2})(?:[.,](?<fraction>[0-9]+))?)?)? ?(?<after>[ap]m)?)?"
    r" ?(?<zone>[a-z]{1,4})? ?(?:(?<sign>[+-])(?<hours>[01]?[0-9]):?(?<minutes>[0-5][0-9])?)?$"
)
# Rewritings, in order, that bring other spellings to the one above.
RESPELLINGS = [
    (r"\s*(\(.*?\)|\[.*?\])|^'", ""),
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[t _]?([0-9]{2})([0-9]{2})([0-9]{2})", "$1-$2-$3 $4:$5:$6"),
    (r"^((?:199|20[0-9])[0-9])([0-9]{2})([0-9]{2})[t _]?([0-9]{2})([0-9]{2})(z|$)", "$1-$2-$3 $4:$5$6"),
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})( |$)", "$1-$2-$3$4"),
    (r" ?[年月년월] ?", "-"),
    (r"[日일] ?", " "),
    (r"分([0-9]+)秒", ":$1"),
    (r"分| uhr$", ""),
    (r"時", ":"),
    (r"午前|上午|오전|a\. ?m\.", "am"),
    (r"午後|下午|오후|p\. ?m\.", "pm"),
]
NAMED_MONTHS = [
    (r"([0-9])(st|nd|rd|th|er)\b| de\b| of\b", "$1"),
    (r"^(\p{L}+) +([0-9]{1,2}) ([0-9:]{8}(?: [a-z]+)?) ([0-9]{4})$", "$4-$1-$2 $3"),
    (r"^(\p{L}{3,})\.?[- /]([0-9]{1,2}),?[- /]([0-9]{4})", "$3-$1-$2"),
    (r"^([0-9]{1,2})\.?[- /]?(\p{L}{3,})\.?,?[- /]?([0-9]{4})", "$3-$2-$1"),
    (r"^([0-9]{1,2})[- ](\p{L}{3,})\.?[- ]([0-9]{2})\b", "20$3-$2-$1"),
    *((rf"^([0-9]{{4}})[-/ ](?:{name})\p{{L}}*[-/ ]", f"$1-{month}-") for month, name in enumerate(MONTHS, 1)),
]


def parse_times(values: pl.Series, *, date_order: DateOrder | None = None, timezone: str = "UTC") -> pl.Series:
    """UTC times, null where a value is absent or unreadable. `timezone` is that of times that name none.

    Without `date_order`, a date such as 01/02/2024 is unreadable.
    """
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return _plausible(values.dt.convert_time_zone("UTC").dt.cast_time_unit("us"))
    if values.dtype in (pl.Datetime, pl.Date):
        return _plausible(pl.select(_in_zone(pl.lit(values).cast(pl.Datetime("us")), timezone)).to_series())
    text = as_text(values).rename("text")
    times = _like_the_first(text, timezone)
    if times.null_count() > text.null_count():
        rest = text.filter(times.is_null()).drop_nulls().unique()
        read = _any_spelling(rest, date_order, timezone)
        times = times.fill_null(text.replace_strict(rest, read, default=None, return_dtype=TIME))
    return _plausible(times).rename(values.name)


def find_date_order(columns: Iterable[pl.Series], usual: DateOrder | None = None) -> DateOrder | None:
    """The one order in which dates such as 01/02/2024 make sense, or the `usual` of several; or None."""
    found: set[tuple[str, ...]] = set()
    for values in columns:
        parts = _respelled(as_text(values).drop_nulls().unique()).str.extract_groups(NUMERIC_DATE).struct.unnest()
        found.update(parts.drop_nulls().unique().iter_rows())
    dates = pl.DataFrame(sorted(found), schema=dict.fromkeys("abc", pl.String), orient="row")
    dates = dates.with_columns(**{order: _date(order) for order in get_args(DateOrder)})
    valid = {order: dates[order].is_not_null() for order in get_args(DateOrder)}
    best, *others = sorted(valid, key=lambda order: (-valid[order].sum(), order != usual))
    if not valid[best].any():
        return None
    for other in others:
        for_best, for_other = valid[best] & ~valid[other], valid[other] & ~valid[best]
        # One impossible date among many is a bad row; more are a second convention.
        if for_other.sum() > 0.1 * for_best.sum():
            first, second = ("/".join(dates.filter(side).row(0)[:3]) for side in (for_best, for_other))
            raise VpdmError(
                f"its dates are in two orders, as in {first} and {second}. Export them as 2024-01-31, or set "
                f'date_order = "{best}" or "{other}" under [logs] in vpdm.toml to set the others aside.'
            )
        differing = dates.filter(pl.col(best) != pl.col(other))
        if not for_best.any() and len(differing) and best != usual:
            date = differing.row(0, named=True)
            raise VpdmError(
                f"day and month cannot be told apart: {date['a']}/{date['b']}/{date['c']} may be "
                f"{date[best]:%d %B %Y} or {date[other]:%d %B %Y}. Say which in vpdm.toml:\n\n"
                f'[logs]\ndate_order = "{best}"  # or "{other}"'
            )
    return best


def _like_the_first(text: pl.Series, timezone: str) -> pl.Series:
    """The quick first attempt: programs write every time alike, as a Unix time or in one ISO 8601 form."""
    first = next(iter(text.drop_nulls().head(1)), "")
    shape = ISO.fullmatch(first)
    if not shape:
        return text.to_frame().select(_from_number(pl.col("text"), timezone, quick=True)).to_series()
    gap, fraction, zone = shape.groups("")
    form = f"%Y-%m-%d{gap}%H:%M:%S{f'.%{len(fraction) - 1}f' if fraction else ''}{zone}"
    clock = pl.col("text").str.to_datetime(form, time_unit="us", strict=False, cache=False)
    offset = datetime.strptime(zone.replace(":", "").ljust(5, "0") if zone[1:2].isdigit() else "Z", "%z").utcoffset()
    time = _in_zone(clock - offset, "UTC") if zone else _in_zone(clock, timezone)
    return (
        text.to_frame().lazy().select(pl.when(pl.col("text").str.len_bytes() == len(first)).then(time)).collect()[:, 0]
    )


def _any_spelling(text: pl.Series, order: DateOrder | None, timezone: str) -> pl.Series:
    parts = _respelled(text).str.extract_groups(WRITTEN).struct.unnest().with_columns(text=text)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    half = pl.coalesce("before", "after")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "pm"))
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    clock = _date(order or "ymd").cast(pl.Datetime("us")) + pl.duration(
        hours=hour, minutes=number("minute"), seconds=number("second"), microseconds=micros
    )
    sound = (number("hour") <= 24) & (number("minute") < 60) & (number("second") <= 60)
    sound &= pl.col("hour").is_null() | pl.col("minute").is_not_null() | half.is_not_null()
    sound &= pl.col("hour").is_not_null() | pl.col("sign").is_null()
    sound &= (pl.col("a").str.len_bytes() == 4) | (order is not None)
    named = 60 * pl.col("zone").fill_null("utc").replace_strict(ZONES, default=None)
    signed = (60 * number("hours") + number("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = pl.when(pl.col("sign").is_null()).then(named).otherwise(signed)
    zoneless = pl.col("zone").is_null() & pl.col("sign").is_null()
    zoned = _in_zone(clock - pl.duration(minutes=offset), "UTC")
    written = pl.when(sound).then(pl.when(zoneless).then(_in_zone(clock, timezone)).otherwise(zoned))
    counted = _from_number(pl.col("text").str.normalize("NFKC").str.strip_chars().str.replace(",", "."), timezone)
    return parts.lazy().select(pl.coalesce(written, counted)).collect().to_series()


def _respelled(text: pl.Series) -> pl.Series:
    text = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    for rules in (RESPELLINGS, NAMED_MONTHS):
        if not text.str.contains(r"[^-0-9/.:+tz ]|^[0-9]{8}").any():
            break
        for pattern, replacement in rules:
            text = text.str.replace_all(pattern, re.sub(r"\$(\d)", r"${\1}", replacement))
    return text.str.strip_chars()


def _date(order: DateOrder) -> pl.Expr:
    """From the parts `a`, `b` and `c`. A first part of four digits is the year in any order."""
    year, month, day = (pl.col("abc"[order.index(letter)]) for letter in "ymd")
    full_year = pl.when(year.str.len_bytes() == 2).then("20" + year).when(year.str.len_bytes() == 4).then(year)
    text = (
        pl.when(pl.col("a").str.len_bytes() == 4)
        .then(pl.concat_str("a", "b", "c", separator="-"))
        .otherwise(pl.concat_str(full_year, month, day, separator="-"))
    )
    return text.str.to_date("%Y-%m-%d", strict=False)


def _from_number(text: pl.Expr, timezone: str, *, quick: bool = False) -> pl.Expr:
    """Unix time in any unit, or Excel's days. From 1973 to 2100 their ranges do not overlap."""
    whole = text.cast(pl.Int64, strict=False)
    micros = pl.coalesce(
        pl.when(whole.is_between(10**8, 41 * 10**8)).then(whole * 10**6),
        pl.when(whole.is_between(10**11, 41 * 10**11)).then(whole * 10**3),
        pl.when(whole.is_between(10**14, 41 * 10**14)).then(whole),
        pl.when(whole.is_between(10**17, 41 * 10**17)).then(whole // 10**3),
    )
    # Twelve digits may also be 202401311200, so they are never taken for milliseconds of 1976.
    micros = pl.when(~whole.is_between(1990 * 10**8, 2100 * 10**8)).then(micros)
    if quick:
        return micros.cast(TIME)
    # A spreadsheet shows a long number as 1.7E+12, and then saves just that.
    value = pl.when(~text.str.contains(r"(?i)^.{1,10}e\+?[0-9]+$")).then(text.cast(pl.Float64, strict=False))
    broken = pl.coalesce(
        pl.when(value.is_between(1e8, 41e8)).then(value * 1e6),
        pl.when(value.is_between(21e10, 41e11)).then(value * 1e3),
    )
    # Days with fewer than eight decimals cannot tell milliseconds.
    step = pl.when(text.str.contains(r"\.[0-9]{8}")).then(10**3).otherwise(10**6)
    days = pl.when(value.is_between(EXCEL_1970, EXCEL_2100)).then(value - EXCEL_1970)
    excel = ((days * 86400e6 / step).round().cast(pl.Int64) * step).cast(pl.Datetime("us"))
    return pl.coalesce(micros.cast(TIME), broken.round().cast(pl.Int64).cast(TIME), _in_zone(excel, timezone))


def _in_zone(clock: pl.Expr, timezone: str) -> pl.Expr:
    return clock.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.convert_time_zone("UTC")


def _plausible(times: pl.Series) -> pl.Series:
    """Dates such as 0001-01-01 and 9999-12-31 are what databases write for "unknown"."""
    return times.to_frame().select(pl.when(pl.first().is_between(EARLIEST, LATEST)).then(pl.first())).to_series()
