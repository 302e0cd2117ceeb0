"""``python -m daskresample``."""

from daskresample.cli import main

if __name__ == "__main__":
    main(prog_name="daskresample")
