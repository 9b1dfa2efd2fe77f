"""Print house_sales.csv: simulated sales, from made-up rules and a fixed seed."""

import csv
import datetime as dt
import random
import sys

PRICE_PER_FOOT = {"98038": 210, "98039": 520, "98042": 190, "98052": 340, "98103": 400}
CONDITIONS = {"poor": 0.85, "fair": 0.95, "good": 1.0, "excellent": 1.1}
STREETS = ["Alder St", "Birch Ave", "Cedar Way", "Larch Rd", "Maple Ct", "Willow Ln"]


def sale(rng, number):
    zipcode, condition = rng.choice(list(PRICE_PER_FOOT)), rng.choice(list(CONDITIONS))
    area, built = 10 * rng.randint(80, 360), rng.randint(1930, 2020)
    day = number * 730 // 500
    price = (area + 400) * PRICE_PER_FOOT[zipcode] * CONDITIONS[condition]
    price *= (1 + (built - 1975) / 600) * (1 + 0.05 * day / 365) * rng.uniform(0.9, 1.1)
    return {
        "sale_id": number,
        "address": f"{100 + 7 * number} {rng.choice(STREETS)}",
        "sold_on": dt.date(2023, 1, 1) + dt.timedelta(days=day),
        "zipcode": zipcode,
        "living_area": area,
        "bedrooms": max(1, area // 650 + rng.randint(0, 1)),
        "year_built": built,
        "condition": condition,
        "price": int(round(price, -2)),
    }


if __name__ == "__main__":
    rng = random.Random(1)
    rows = [sale(rng, number) for number in range(1, 501)]
    writer = csv.DictWriter(sys.stdout, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
