"""`python -m gradalog.driver` is the `gradalog` command."""

import sys

from gradalog.driver.cli import main

sys.exit(main())
