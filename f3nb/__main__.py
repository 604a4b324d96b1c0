import sys

from f3nb.cli import main

sys.exit(main())
