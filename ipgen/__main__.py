import sys

from ipgen.cli import main

sys.exit(main())
