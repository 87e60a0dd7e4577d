"""`python -m jaxtex` is the `jaxtex` command."""

import sys

from jaxtex.cli import main

if __name__ == "__main__":
    sys.exit(main())
