"""`python -m gradalog.cli` is the `gradalog` command."""

import sys

from gradalog.cli.main import main

sys.exit(main())
