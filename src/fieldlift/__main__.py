import sys

from fieldlift.cli import main

sys.exit(main())
