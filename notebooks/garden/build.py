"""Turn plants.csv into a sowing calendar, site/index.html."""

import calendar
import csv
from html import escape
from pathlib import Path

HERE = Path(__file__).parent


def months(first: int, last: int) -> list[int]:
    """A season may run over the new year."""
    if not (1 <= first <= 12 and 1 <= last <= 12):
        raise ValueError(f"months run from 1 to 12, not from {first} to {last}")
    return [(first - 1 + step) % 12 + 1 for step in range((last - first) % 12 + 1)]


def seasons() -> dict[str, list[int]]:
    with (HERE / "plants.csv").open(newline="") as file:
        rows = csv.DictReader(file)
        return {row["plant"]: months(int(row["first_month"]), int(row["last_month"])) for row in rows}


def page(plants: dict[str, list[int]]) -> str:
    head = "".join(f"<th>{name}</th>" for name in calendar.month_abbr)
    rows = [f"<tr>{head}</tr>"]
    for plant, season in plants.items():
        cells = "".join(f"<td>{'●' if month in season else ''}</td>" for month in range(1, 13))
        rows.append(f"<tr><th>{escape(plant)}</th>{cells}</tr>")
    return f'<!doctype html><meta charset="utf-8"><title>When to sow</title><table>{"".join(rows)}</table>'


if __name__ == "__main__":
    plants = seasons()
    for plant, season in plants.items():
        first, last = calendar.month_abbr[season[0]], calendar.month_abbr[season[-1]]
        print(f"\033[32m✓\033[0m {plant:<12}{first} to {last}")
    (HERE / "site").mkdir(exist_ok=True)
    (HERE / "site" / "index.html").write_text(page(plants), "utf-8")
    print(f"\033[1mWrote site/index.html\033[0m with {len(plants)} plants")
