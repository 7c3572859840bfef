"""`python -m es.main FLAGS`, the same as `es train FLAGS`."""

import sys

from es.commands import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
