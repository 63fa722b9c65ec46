"""``python -m mmlseq``."""

import sys

from mmlseq.cli import main

sys.exit(main())
