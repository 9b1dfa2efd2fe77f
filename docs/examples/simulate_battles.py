"""Print skirmish.csv: simulated battles, from made-up rules and a fixed seed."""

import csv
import datetime as dt
import random
import sys

COUNTERS = {"zerg": "turtle", "terran": "flank", "protoss": "rush"}
MAPS = {"Lost Mesa": "hills", "Greenwood": "forest", "Salt Flats": "plains", "Twin Ridge": "hills"}
NOTES = {
    "rush": ("Early rush broke the mineral line", "Rush stalled at the ramp"),
    "turtle": ("Held the choke until their waves ran out", "Walls fell to a drop behind the base"),
    "flank": ("Flanked the siege line from the north", "Flank was scouted and ambushed"),
}


def battle(rng, number):
    race, tactic, place = (rng.choice(list(each)) for each in (COUNTERS, NOTES, MAPS))
    ours, theirs = rng.randint(10, 150), rng.randint(10, 150)
    won = rng.random() < 0.3 + 0.45 * (COUNTERS[race] == tactic) + (ours - theirs) / 400
    return {
        "id": number,
        "tenant": "acme" if number % 4 else "globex",
        "domain": "rts",
        "case_type": "battle",
        "opponent_race": race,
        "army_size": ours,
        "enemy_size": theirs,
        "terrain": MAPS[place],
        "map": place,
        "tactic": tactic,
        "won": int(won),
        "played_at": dt.date(2025, 1, 1) + dt.timedelta(days=number),
        "stakes": round(rng.random(), 1),
        "notes": NOTES[tactic][not won],
    }


if __name__ == "__main__":
    rng = random.Random(1)
    rows = [battle(rng, number) for number in range(1, 161)]
    writer = csv.DictWriter(sys.stdout, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
