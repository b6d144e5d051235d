"""`python -m leafjax`, the same as the `leafjax` command."""

import sys

from leafjax.cli.main import main

sys.exit(main())
