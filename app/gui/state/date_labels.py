"""Display text for dates. A day is YYYYMMDD, with 00 for an unknown month or day."""

from datetime import date

from app.query.values import MONTH_NAMES

WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def format_month(day: int) -> str:
    """Return "May 2024", or "2024" if `day` has no month."""
    if day <= 0:
        return "No date"
    return f"{_get_month_name(day)} {day // 10_000}".strip()


def format_day_range(first_day: int, last_day: int) -> str:
    """Return the heading of the photos from `first_day` to `last_day`, which are in one year."""
    if first_day // 100 != last_day // 100:
        if first_month := _get_month_name(first_day):
            return f"{first_month} – {format_month(last_day)}"
        return format_month(first_day)
    if first_day <= 0 or not first_day % 100:
        return format_month(first_day)
    if first_day != last_day:
        return f"{first_day % 100} – {last_day % 100} {format_month(last_day)}"
    weekday = date(first_day // 10_000, first_day // 100 % 100, first_day % 100).weekday()
    return f"{WEEKDAY_NAMES[weekday]}, {first_day % 100} {format_month(first_day)}"


def _get_month_name(day: int) -> str:
    month = day // 100 % 100
    return MONTH_NAMES[month - 1] if month else ""
