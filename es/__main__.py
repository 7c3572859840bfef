"""`python -m es COMMAND`."""

import sys

from es.commands import main

if __name__ == "__main__":
    sys.exit(main())
