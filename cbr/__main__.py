"""`python -m cbr`."""

from cbr.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
