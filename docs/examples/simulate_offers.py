"""Print offers.csv: simulated calls to cancel a subscription, from made-up rules and one seed."""

import csv
import datetime as dt
import random
import sys

BEST_OFFER = {"price": "discount", "faults": "technician", "unused": "pause"}


def call(rng, number):
    reason, offer = rng.choice(list(BEST_OFFER)), rng.choice(list(BEST_OFFER.values()))
    months = rng.randint(1, 60)
    chance = 0.15 + 0.5 * (offer == BEST_OFFER[reason]) + months / 300
    return {
        "id": number,
        "customer": f"C-{1000 + number}",
        "called_on": dt.date(2025, 1, 1) + dt.timedelta(days=number // 4),
        "reason": reason,
        "months": months,
        "monthly_bill": rng.randint(20, 90),
        "offer": offer,
        "stayed": int(rng.random() < chance),
    }


if __name__ == "__main__":
    rng = random.Random(1)
    rows = [call(rng, number) for number in range(1, 601)]
    writer = csv.DictWriter(sys.stdout, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
